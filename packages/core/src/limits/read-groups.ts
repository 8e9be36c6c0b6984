/** The reads that a decision on groups and shared limits needs. */

import { isNotNil, uniq } from 'es-toolkit';
import type { Eventual } from '../base/async/eventual.ts';
import { allOf, andThen } from '../base/async/eventual.ts';
import { defined } from '../base/errors.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import type { Registry } from '../definition/registry.ts';
import type { BatchRule } from '../model/policy.ts';
import type { Row } from '../model/row.ts';
import { groupLaneOf } from '../model/row.ts';
import type { TermRange } from '../model/terms.ts';
import { dueInGroup, frontOfLane, heldBackBy, idInTerm, markOfTerm, tickUnderWay } from '../model/terms.ts';
import { mapRows } from '../ports/read-budget.ts';
import type { Entry, Store } from '../ports/store.ts';
import type { DecisionContext } from './decision.ts';
import { GroupDecision } from './decision.ts';
import type { Front } from './front.ts';
import type { GroupIdentity, GroupState } from './group-state.ts';
import { GROUP, identityOfRow, isFull, keyOfLimit, ROWS_IN_A_ROUND } from './group-state.ts';
import { withCurrentNumbers } from './overrides.ts';
import type { Report } from './report.ts';
import type { SharedState } from './shared-limits.ts';
import { permitsInATurn, SHARED_LIMIT, SharedDecision, Sharer } from './shared-limits.ts';

/** No more groups that are held back are added to one round. */
const MOST_ADDED = 128;

const NO_LONGER_BATCHED: BatchRule = { size: 1, wait: 0 };

export interface ReadContext extends DecisionContext {
  readonly store: StoreGateway;
  readonly registry: Registry;
  /** The names of the limits that have overrides. */
  readonly overridden: readonly string[];
}

/** Begins the decision on each group that needs one, and compares its permits with the rows where that is due. */
export async function beginDecisions(context: ReadContext, reports: readonly Report[]): Promise<GroupDecision[]> {
  const { store } = context;
  const lanes = reports.map(({ lane }) => lane);
  const entries = (await store.driver.entries(GROUP, lanes)) as (Entry<GroupState> | undefined)[];
  const firstRows = await firstRowsOf(
    store.driver,
    lanes.filter((_, index) => !entries[index] && !reports[index]?.inline[0]),
  );
  const begin = (report: Report, index: number): Eventual<GroupDecision | undefined> => {
    const entry = entries[index];
    if (entry && report.isOnlyArrival && isFull(entry.data)) return undefined;
    const sample = report.inline[0] ?? firstRows.get(report.lane) ?? report.sample;
    const known = entry?.data ?? (sample && identityOfRow(sample));
    return (
      known &&
      andThen(withCurrentRules(context, known), (identity) => new GroupDecision(report, entry, identity, context))
    );
  };
  const decisions = (await allOf(reports.map(begin))).filter(isNotNil);

  const check = (decision: GroupDecision): Promise<void> | undefined => {
    const ids = decision.idsToCheck;
    if (ids.length === 0) return undefined;
    return store
      .mapRows(ids, (row, index) => [defined(ids[index]), row] as const, 'skimmed')
      .then((members) => decision.check(new Map(members)));
  };
  await allOf(decisions.map(check));
  return decisions;
}

/** A group that has no entry is known only from its operations. By lane, for those that have any. */
async function firstRowsOf(driver: Store, lanes: readonly string[]): Promise<Map<string | undefined, Row>> {
  const termsIn = async (ranges: TermRange[]): Promise<string[][]> => (ranges.length > 0 ? driver.terms(ranges) : []);
  const waiting = await termsIn(lanes.map((lane) => frontOfLane(lane, 1)));
  const others = lanes.filter((_, index) => !waiting[index]?.length);
  const scheduled = await termsIn(others.map((lane) => dueInGroup(lane, Infinity, 1)));
  const ids = [...waiting, ...scheduled].flat().map(idInTerm);
  const rows = await mapRows(driver, ids, (row) => row, 'skimmed');
  const byLane = new Map(rows.filter(isNotNil).map((row) => [groupLaneOf(row), row]));
  // A row that has left its lane meanwhile says nothing of the others there.
  return lanes.filter((lane) => byLane.has(lane)).length === ids.length ? byLane : firstRowsOf(driver, lanes);
}

/** The numbers and the batches are those of the class as it is now, and of `app.setLimit`. */
function withCurrentRules({ store, registry, overridden }: ReadContext, known: GroupIdentity): Eventual<GroupIdentity> {
  if (known.isCommon) {
    const Class = known.batch || !known.shared ? registry.find(known.name) : undefined;
    return Class ? { ...known, batch: Class.policy.batch ?? NO_LONGER_BATCHED } : known;
  }
  if (known.ofSchedule) return known;
  // An ordered group runs one at a time, whatever a deploy or a client has set.
  return andThen(withCurrentNumbers(store, registry, overridden, known), (own) =>
    own.isOrdered && own.limit.concurrency !== 1 ? { ...own, limit: { ...own.limit, concurrency: 1 } } : own,
  );
}

/** Groups and shared limits that must be committed together. */
export class SharingRound {
  readonly sharers = new Map<string, Sharer>();
  readonly limits = new Map<string, SharedDecision>();

  constructor(private readonly context: ReadContext) {}

  /**
   * Reads the shared limits of these groups and those with these keys. Where one has room, the groups that it has held
   * back join in. Those are read after its entry, so one that is missed here has changed that entry, and makes the commit lose.
   */
  async begin(
    groups: readonly GroupDecision[],
    keys: readonly string[],
    reportOf: (lane: string) => Report | undefined,
  ): Promise<void> {
    await this.#add(groups, keys);
    const withRoom = [...this.limits.values()].filter(({ room, holdsBackMore }) => holdsBackMore && room > 0);
    const ranges = withRoom.map(({ key, room }) =>
      heldBackBy(key, Math.min(Math.ceil((2 * room) / (permitsInATurn(room) + 1)), MOST_ADDED)),
    );
    const heldBack = ranges.length > 0 ? await this.context.store.driver.terms(ranges) : [];
    const added = new Map<string, Report>();
    for (const [index, limit] of withRoom.entries()) {
      const names = defined(heldBack[index]).map((term) => markOfTerm(term).key);
      for (const name of names) {
        const report = this.sharers.has(name) || added.size >= 2 * MOST_ADDED ? undefined : reportOf(name);
        if (report) added.set(name, report);
      }
      limit.holdsBackMore =
        names.length === ranges[index]?.limit || names.some((name) => !this.sharers.has(name) && !added.has(name));
    }
    if (added.size > 0) await this.#add(await beginDecisions(this.context, [...added.values()]), []);
  }

  async #add(groups: readonly GroupDecision[], further: readonly string[]): Promise<void> {
    const { store, registry, overridden } = this.context;
    const keysOf = groups.map(({ state }) => (state.shared ?? []).map(keyOfLimit));
    const identities = new Map(
      groups.flatMap(({ state }, at) =>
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
    for (const [at, group] of groups.entries()) {
      const sharer = new Sharer(group);
      sharer.limits.push(...defined(keysOf[at]).map((key) => defined(this.limits.get(key))));
      sharer.report(now);
      this.sharers.set(group.report.lane, sharer);
    }
  }
}

/** A decision, and what it has read of its lane's terms. */
export interface Planned {
  readonly decision: GroupDecision;
  readonly front: Front;
}

/**
 * Reads the terms at the front of each lane. The lanes are read after the entries, so work that is missed here has a wake-up that is
 * yet to be acted on, or that has changed the entry and makes the commit lose. Each group may take `leastShare` operations, and more if there are few groups.
 */
export async function readFronts(
  store: StoreGateway,
  decisions: readonly GroupDecision[],
  leastShare: number,
): Promise<Planned[]> {
  const withRoom = decisions.filter(({ room }) => room > 0).length;
  const share = Math.max(Math.ceil(ROWS_IN_A_ROUND / Math.max(withRoom, 1)), leastShare);
  const plans = decisions.map((decision) => ({ decision, front: decision.planFront(share) }));
  const ranges = plans.map(({ front }) => front.ranges);
  const allRanges = ([] as TermRange[]).concat(...ranges);
  const terms = allRanges.length > 0 ? await store.driver.terms(allRanges) : [];
  let at = 0;
  for (const [index, { front }] of plans.entries()) {
    const { length } = defined(ranges[index]);
    front.setTerms(terms.slice(at, at + length));
    at += length;
  }
  return plans;
}

/** Reads the rows of the fronts and grants permits. It leaves out the decisions whose read of their lane was out of date. */
export async function grantPermits(store: StoreGateway, plans: readonly Planned[]): Promise<GroupDecision[]> {
  const open = plans.filter(({ decision, front }) => !decision.isFilling(front));
  const ids = ([] as string[]).concat(...open.map(({ front }) => front.ids));
  const found = ids.length > 0 ? await store.read(ids, store.detailToRun()) : [];
  const busySchedules = await schedulesUnderWay(store, found);
  const outdated = new Set<GroupDecision>();
  let at = 0;
  for (const { decision, front } of open) {
    const rows = found.slice(at, at + front.ids.length);
    // A front may be cut short by its own bytes, and not by those of other groups.
    const isCurrent = front.setRows(rows) && !(front.isTruncated && at > 0);
    if (!isCurrent || !decision.grant(front, busySchedules)) outdated.add(decision);
    at += front.ids.length;
  }
  return plans.map(({ decision }) => decision).filter((decision) => !outdated.has(decision));
}

/** Of the schedules whose ticks these are and must not overlap, those that have a tick in the middle of a workflow. */
async function schedulesUnderWay(store: StoreGateway, rows: readonly (Row | undefined)[]): Promise<Set<string>> {
  const schedules = uniq(rows.filter((row) => row?.features?.solo).map((row) => defined(row?.features?.schedule)));
  const terms = schedules.length > 0 ? await store.driver.terms(schedules.map(tickUnderWay)) : [];
  return new Set(schedules.filter((_, index) => terms[index]?.length));
}
