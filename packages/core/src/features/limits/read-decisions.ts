/** The reads that a decision on waitlists and shared limits needs. */

import { uniq } from 'es-toolkit';
import type { Eventual } from '../../base/async/eventual.ts';
import { allOf, andThen } from '../../base/async/eventual.ts';
import { defined } from '../../base/errors.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import type { Registry } from '../../definition/registry.ts';
import type { WorkerCapacity } from '../../jobs/capacity.ts';
import type { BatchRule } from '../../model/policy.ts';
import type { Row } from '../../model/row.ts';
import { heldBackBy, markOfTerm, tickUnderWay } from '../../model/terms.ts';
import type { Entry } from '../../ports/store.ts';
import type { GroupEvents } from './group-decision.ts';
import { GroupDecision } from './group-decision.ts';
import type { GroupIdentity, GroupState } from './group-state.ts';
import { identityOfRow, keyOfLimit, LIMIT } from './group-state.ts';
import { withCurrentNumbers } from './overrides.ts';
import type { SharedState } from './shared-limits.ts';
import { permitsInATurn, SHARED_LIMIT, SharedDecision, Sharer } from './shared-limits.ts';

/** No more waitlists that are held back are added to one round. */
const MOST_ADDED = 128;

const NO_LONGER_BATCHED: BatchRule = { size: 1, wait: 0 };

export interface ReadContext {
  readonly store: StoreGateway;
  readonly registry: Registry;
  readonly leaseMs: number;
  readonly capacity: WorkerCapacity;
  /** The names of the limits that have overrides. */
  readonly overridden: readonly string[];
}

/** Begins the decision on each waitlist, and compares its permits with the rows where that is due. */
export async function beginDecisions(context: ReadContext, all: readonly GroupEvents[]): Promise<GroupDecision[]> {
  const { store, registry, leaseMs, capacity, overridden } = context;
  const entries = (await store.driver.entries(
    LIMIT,
    all.map(({ waitlist }) => waitlist),
  )) as (Entry<GroupState> | undefined)[];
  const current = (known: GroupIdentity): Eventual<GroupIdentity> => {
    if (known.isCommon) {
      const Class = known.batch || !known.shared ? registry.find(known.name) : undefined;
      return Class ? { ...known, batch: Class.policy.batch ?? NO_LONGER_BATCHED } : known;
    }
    if (known.ofSchedule) return known;
    // An ordered group runs one at a time, whatever a deploy or a client has set.
    return andThen(withCurrentNumbers(store, registry, overridden, known), (own) =>
      own.isOrdered && own.limit.concurrency !== 1 ? { ...own, limit: { ...own.limit, concurrency: 1 } } : own,
    );
  };
  const identities = await allOf(
    all.map(({ sample }, index) => {
      const known = entries[index]?.data ?? (sample && identityOfRow(sample));
      return known && current(known);
    }),
  );
  const now = store.clock.now();
  const decisions = all.flatMap((events, index) => {
    const identity = identities[index];
    return identity ? [new GroupDecision(events, entries[index], identity, now, leaseMs, capacity.slots)] : [];
  });
  const verify = async (decision: GroupDecision): Promise<void> =>
    decision.verify(await store.mapRows(decision.idsToVerify, (row) => decision.holderOf(row)), store.clock.now());
  await Promise.all(decisions.filter(({ idsToVerify }) => idsToVerify.length > 0).map(verify));
  return decisions;
}

/** Waitlists and shared limits that must be committed together. */
export class SharingRound {
  readonly sharers = new Map<string, Sharer>();
  readonly limits = new Map<string, SharedDecision>();

  constructor(private readonly context: ReadContext) {}

  /**
   * Reads the shared limits of these waitlists and those with these keys. Where one has room, the waitlists that it has held
   * back join in. Those are read after its entry, so one that is missed here has changed that entry, and makes the commit lose.
   */
  async begin(
    waitlists: readonly GroupDecision[],
    keys: readonly string[],
    eventsOf: (waitlist: string) => GroupEvents | undefined,
  ): Promise<void> {
    await this.#add(waitlists, keys);
    const withRoom = [...this.limits.values()].filter(({ room, holdsBackMore }) => holdsBackMore && room > 0);
    const ranges = withRoom.map(({ key, room }) =>
      heldBackBy(key, Math.min(Math.ceil((2 * room) / (permitsInATurn(room) + 1)), MOST_ADDED)),
    );
    const heldBack = ranges.length > 0 ? await this.context.store.driver.terms(ranges) : [];
    const added = new Map<string, GroupEvents>();
    for (const [index, limit] of withRoom.entries()) {
      const names = defined(heldBack[index]).map((term) => markOfTerm(term).key);
      for (const name of names) {
        const events = this.sharers.has(name) || added.size >= 2 * MOST_ADDED ? undefined : eventsOf(name);
        if (events) added.set(name, events);
      }
      limit.holdsBackMore =
        names.length === ranges[index]?.limit || names.some((name) => !this.sharers.has(name) && !added.has(name));
    }
    if (added.size > 0) await this.#add(await beginDecisions(this.context, [...added.values()]), []);
  }

  async #add(waitlists: readonly GroupDecision[], further: readonly string[]): Promise<void> {
    const { store, registry, overridden } = this.context;
    const keysOf = waitlists.map(({ state }) => (state.shared ?? []).map(keyOfLimit));
    const identities = new Map(
      waitlists.flatMap(({ state }, at) =>
        (state.shared ?? []).map((identity, index) => [defined(keysOf[at]?.[index]), identity] as const),
      ),
    );
    const keys = uniq([...identities.keys(), ...further]).filter((key) => !this.limits.has(key));
    const entries = (await store.driver.entries(SHARED_LIMIT, keys)) as (Entry<SharedState> | undefined)[];
    const current = await allOf(
      keys.map((key, index) => {
        const known = identities.get(key) ?? entries[index]?.data;
        return known && withCurrentNumbers(store, registry, overridden, known);
      }),
    );
    const now = store.clock.now();
    for (const [index, key] of keys.entries()) {
      const identity = current[index];
      if (identity) this.limits.set(key, new SharedDecision(key, entries[index], identity, now));
    }
    for (const [at, waitlist] of waitlists.entries()) {
      const sharer = new Sharer(waitlist);
      sharer.limits.push(...defined(keysOf[at]).map((key) => defined(this.limits.get(key))));
      sharer.report(now);
      this.sharers.set(waitlist.events.waitlist, sharer);
    }
  }
}

/**
 * Grants permits, and leaves out the decisions whose read of their waitlist was stale. The waitlists are read after the
 * entries, so an arrival that is missed here has changed the entry, and makes the commit lose.
 */
export async function grantPermits(store: StoreGateway, decisions: GroupDecision[]): Promise<GroupDecision[]> {
  const queries = decisions.flatMap((decision) => {
    const range = decision.frontRange;
    return range ? [{ decision, range }] : [];
  });
  if (queries.length === 0) return decisions;
  const terms = await store.driver.terms(queries.map(({ range }) => range));
  const fronts = queries.map(({ decision }, index) => decision.idsToRead(defined(terms[index])));
  const unknown = queries.flatMap(
    ({ decision }, index) => fronts[index]?.filter((id) => !decision.events.arrivals.has(id)) ?? [],
  );
  const found = unknown.length > 0 ? await store.readToRun(unknown) : [];
  const rows = new Map(found.map((row, index) => [unknown[index], row]));

  const underWay = await schedulesUnderWay(store, [
    ...found,
    ...queries.flatMap(({ decision }) => [...decision.events.arrivals.values()]),
  ]);
  const outdated = new Set<GroupDecision>();
  for (const [index, { decision }] of queries.entries()) {
    const [ids, { arrivals }] = [fronts[index], decision.events];
    if (!ids) continue;
    for (const schedule of underWay) decision.schedulesUnderWay.add(schedule);
    const firstUnread = ids.findIndex((id) => !arrivals.has(id) && !rows.has(id));
    const front = (firstUnread < 0 ? ids : ids.slice(0, firstUnread)).map((id) => arrivals.get(id) ?? rows.get(id));
    // A batch may be cut short by its own bytes, and not by those of other waitlists.
    const isCrowdedOut = firstUnread >= 0 && !!decision.state.batch && !ids.includes(defined(unknown[0]));
    if (isCrowdedOut || !decision.grant(front, firstUnread >= 0)) outdated.add(decision);
  }
  return decisions.filter((decision) => !outdated.has(decision));
}

/** Of the schedules whose ticks these are and must not overlap, those that have a tick in the middle of a workflow. */
async function schedulesUnderWay(store: StoreGateway, rows: readonly (Row | undefined)[]): Promise<string[]> {
  const schedules = uniq(rows.flatMap((row) => (row?.features?.solo && row.features.schedule) || []));
  const terms = schedules.length > 0 ? await store.driver.terms(schedules.map(tickUnderWay)) : [];
  return schedules.filter((_, index) => terms[index]?.length);
}
