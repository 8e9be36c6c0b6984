/** What the limits, ordered groups and batches hold back now, for people. */

import { chunk } from 'es-toolkit';
import { defined } from '../base/errors.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import type { Registry } from '../definition/registry.ts';
import type { Limit } from '../model/policy.ts';
import { awaitsPermit, groupLaneOf, groupOf, isRetrying, lastErrorOf, type Row, type State } from '../model/row.ts';
import { frontOfLane, idInTerm, type TermRange } from '../model/terms.ts';
import { mapRows } from '../ports/read-budget.ts';
import type { Entry } from '../ports/store.ts';
import { GROUP, type GroupState, keyOfLimit, type LimitIdentity, sharedLimitsOf } from './group-state.ts';
import { limitsByName } from './numbers.ts';
import { SHARED_LIMIT, type SharedState } from './shared-limits.ts';
import { countStarts, forgetOldStarts, nextPermitAt, type Usage } from './usage.ts';

/** One group of a limit, or one lane that has no limit of its own. */
export interface LimitUsage extends LimitIdentity {
  /** As `limitKeysOf` gives it for the operations that wait here. */
  readonly key: string;
  readonly kind: 'limit' | 'ordered' | 'batch' | 'schedule';
  readonly active: number;
  readonly started: number;
  /** Which of its own numbers keeps further operations from starting, and until when if that is known. */
  readonly full?: { readonly by: 'concurrency' | 'rate' | 'postponement'; readonly until?: number };
  /** The key of another limit, or of an ordered group, that keeps its operations from starting. */
  readonly heldBackBy?: string;
  readonly batch?: { readonly size: number; readonly wait: number };
  waiting: number;
  /** For an ordered group or a batch. */
  first?: {
    readonly id: string;
    readonly state: State;
    readonly dueAt: number;
    readonly group: string | undefined;
    readonly error: string | undefined;
  };
}

export interface DeclaredLimit {
  readonly name: string;
  readonly numbers: Limit;
  readonly hasGroups: boolean;
  readonly isOrdered: boolean;
}

const TERMS_AT_ONCE = 1000;
const LANES_AT_ONCE = 25;

export function declaredLimits(registry: Registry): DeclaredLimit[] {
  const byName = new Map([...limitsByName(registry).values()].map((limit) => [limit.name, limit]));
  return [...byName.values()].map(({ name, numbers, by, order }) => ({
    name,
    numbers,
    hasGroups: !!by,
    isOrdered: !!order,
  }));
}

/** The keys of the lane that an operation waits in, and of the shared limits that it needs. */
export function limitKeysOf(row: Row): string[] {
  return awaitsPermit(row) ? [defined(groupLaneOf(row)), ...(sharedLimitsOf(row) ?? []).map(keyOfLimit)] : [];
}

/** The limits that one waiting operation needs, without the counts of their lanes. */
export async function limitsOfRow(store: StoreGateway, row: Row): Promise<LimitUsage[]> {
  const [own, ...shared] = limitKeysOf(row);
  if (own === undefined) return [];
  const now = store.clock.now();
  const [lane, ...others] = await Promise.all([
    store.entry<GroupState>(GROUP, own),
    ...shared.map((key) => store.entry<SharedState>(SHARED_LIMIT, key)),
  ]);
  return [
    ...(lane && hasRulesOfItsOwn(lane.data) ? [usageOfLane(lane, now)] : []),
    ...others.flatMap((entry) => (entry ? [usageOf(entry, entry.data.active, now)] : [])),
  ];
}

/** Gives them all, some at a time. Shared limits come last, once the lanes under them have been counted. */
export async function* limitsInUse(store: StoreGateway): AsyncGenerator<LimitUsage[]> {
  const now = store.clock.now();
  /** By key. A shared limit of which nothing is running has no entry, and is known only from the lanes under it. */
  const waitingUnder = new Map<string, LimitUsage>();
  for await (const page of store.scan<GroupState>(GROUP)) {
    const all = page.map((entry) => ({ state: entry.data, usage: usageOfLane(entry, now) }));
    for (const some of chunk(all, LANES_AT_ONCE))
      await countWaiting(
        store,
        some.map(({ usage }) => usage),
      );
    for (const { state, usage } of all)
      for (const shared of usage.waiting > 0 ? (state.shared ?? []) : []) {
        const key = keyOfLimit(shared);
        const own = waitingUnder.get(key) ?? { ...shared, key, kind: 'limit', active: 0, started: 0, waiting: 0 };
        const waitsIn = usage.kind === 'ordered' ? usage.key : undefined;
        const other = usage.heldBackBy === key ? undefined : (usage.heldBackBy ?? waitsIn);
        waitingUnder.set(key, { ...own, waiting: own.waiting + usage.waiting, heldBackBy: own.heldBackBy ?? other });
      }
    yield all.filter(({ state }) => hasRulesOfItsOwn(state)).map(({ usage }) => usage);
  }
  for await (const page of store.scan<SharedState>(SHARED_LIMIT))
    yield page.map((entry) => {
      const { waiting = 0, heldBackBy } = waitingUnder.get(entry.key) ?? {};
      waitingUnder.delete(entry.key);
      const usage = usageOf(entry, entry.data.active, now);
      return { ...usage, waiting, heldBackBy: usage.full ? undefined : heldBackBy };
    });
  yield [...waitingUnder.values()].filter(({ group }) => group !== null);
}

function hasRulesOfItsOwn({ isCommon, batch }: GroupState): boolean {
  return !isCommon || !!batch;
}

function usageOfLane(entry: Entry<GroupState>, now: number): LimitUsage {
  const { permits, isOrdered, ofSchedule, batch, heldBack } = entry.data;
  const kind = isOrdered ? 'ordered' : batch ? 'batch' : ofSchedule ? 'schedule' : 'limit';
  return { ...usageOf(entry, permits.length, now), kind, batch, heldBackBy: heldBack?.by };
}

function usageOf({ key, data }: Entry<LimitIdentity & Usage>, active: number, now: number): LimitUsage {
  forgetOldStarts(data, now);
  const { name, group, limit, pausedUntil } = data;
  const started = countStarts(data);
  const usage: LimitUsage = { key, kind: 'limit', name, group, limit, active, started, waiting: 0 };
  if (now < pausedUntil) return { ...usage, full: { by: 'postponement', until: pausedUntil } };
  if (active >= (limit.concurrency ?? Infinity)) return { ...usage, full: { by: 'concurrency' } };
  if (started >= (limit.rate?.max ?? Infinity))
    return { ...usage, full: { by: 'rate', until: nextPermitAt(data, now) } };
  return usage;
}

async function countWaiting({ driver }: StoreGateway, lanes: readonly LimitUsage[]): Promise<void> {
  const rangeOf = ({ key }: LimitUsage): TermRange => frontOfLane(key, TERMS_AT_ONCE);
  const withFirst: { usage: LimitUsage; id: string }[] = [];
  for (const [index, front] of (await driver.terms(lanes.map(rangeOf))).entries()) {
    const usage = defined(lanes[index]);
    if (front[0] && (usage.kind === 'ordered' || usage.batch)) withFirst.push({ usage, id: idInTerm(front[0]) });
    for (
      let terms = front;
      ;
      [terms = []] = await driver.terms([{ ...rangeOf(usage), after: defined(terms.at(-1)) }])
    ) {
      usage.waiting += terms.length;
      if (terms.length < TERMS_AT_ONCE) break;
    }
  }
  await mapRows(
    driver,
    withFirst.map(({ id }) => id),
    (row, index) => {
      const { usage } = defined(withFirst[index]);
      usage.first = row && {
        id: row.id,
        state: row.state,
        dueAt: row.shouldRunAt,
        group: groupOf(row),
        error: row.state === 'failed' || isRetrying(row) ? lastErrorOf(row)?.message : undefined,
      };
      // The first of an ordered group has a term for as long as it holds its turn, also while it runs.
      if (usage.kind === 'ordered' && !(row && awaitsPermit(row))) usage.waiting--;
    },
    'skimmed',
  );
}
