import { chunk, partition } from 'es-toolkit';
import { defined } from '../../base/errors.ts';
import { BATCH_WRITES } from '../../commit/batching.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { ifLocked } from '../../commit/locks.ts';
import { queueInJob } from '../../jobs/job-entries.ts';
import { pack } from '../../jobs/packing.ts';
import type { Row } from '../../model/row.ts';
import { enqueue, isQueuedIn } from '../../model/transitions.ts';
import type { Write } from '../../ports/store.ts';
import type { Job } from '../../ports/transport.ts';
import { updateRow } from '../../ports/writes.ts';
import type { GroupEvents } from './group-decision.ts';
import { type GroupDecision, noEvents } from './group-decision.ts';
import type { ReadContext } from './read-decisions.ts';
import { beginDecisions, grantPermits, SharingRound } from './read-decisions.ts';
import { type SharedDecision, shareOut } from './shared-limits.ts';

export interface LimiterContext extends ReadContext {
  /** Called for each commit that applied, with the jobs that are to be sent. */
  onApplied(waitlists: readonly GroupDecision[], limits: readonly SharedDecision[], jobs: Job[]): void;
}

/** This many waitlists are committed together, so that they can share jobs. After a lost race, fewer are. */
const GROUPS_TOGETHER = 96;
/** The waitlists that have shared limits are served this many at a time, with about this many operations. */
const SHARERS_TOGETHER = 256;
const SHARED_AT_ONCE = BATCH_WRITES;

/** Reads, decides and commits for each waitlist, and for the shared limits with these keys, and tries again until every decision has applied. */
export async function applyGroupEvents(
  context: LimiterContext,
  all: readonly GroupEvents[],
  keys: readonly string[],
): Promise<void> {
  const { store, capacity } = context;
  const begun: GroupDecision[] = [];
  for (let [open, together] = [all, GROUPS_TOGETHER]; open.length > 0; together = Math.ceil(together / 8)) {
    await capacity.refresh();
    const [sharers, decisions] = partition(
      await beginDecisions(context, open),
      ({ needsSharedLimits }) => needsSharedLimits,
    );
    begun.push(...sharers);
    const complete = await grantPermits(store, decisions);
    const commits = chunk(complete, together).map(async (some) =>
      (await commitDecisions(context, some, [])) ? some : [],
    );
    const applied = new Set((await Promise.all(commits)).flat());
    open = decisions.filter((decision) => !applied.has(decision)).map(({ events }) => events);
    await Promise.all(open.map((events) => refreshArrivals(store, events)));
  }
  await applyShared(context, begun, keys);
}

/** Rounds follow each other, because most often they have a limit in common and would only make each other lose. */
async function applyShared(
  context: LimiterContext,
  begun: readonly GroupDecision[],
  keys: readonly string[],
): Promise<void> {
  const { store, capacity } = context;
  const open = new Map(begun.map(({ events }) => [events.waitlist, events]));
  /** A decision is good for one round, unless an earlier round has written its waitlist. */
  const unused = new Map(begun.map((decision) => [decision.events.waitlist, decision]));
  const openKeys = [...keys];
  let together = SHARERS_TOGETHER;
  while (open.size + openKeys.length > 0) {
    await capacity.refresh();
    const own = [...open.values()].slice(0, together);
    const stale = own.filter(({ waitlist }) => !unused.has(waitlist));
    const decisions = [
      ...own.flatMap(({ waitlist }) => unused.get(waitlist) ?? []),
      ...(stale.length > 0 ? await beginDecisions(context, stale) : []),
    ];
    const round = new SharingRound(context);
    const ownKeys = openKeys.slice(0, together);
    // After lost races a round stays small, so that a locked row is soon found.
    let mayAdd = together;
    await round.begin(decisions, ownKeys, (waitlist) =>
      mayAdd-- > 0 ? (open.get(waitlist) ?? noEvents(waitlist)) : undefined,
    );

    const sharers = [...round.sharers.values()];
    const waitlists = sharers.map(({ waitlist }) => waitlist);
    shareOut(sharers, SHARED_AT_ONCE);
    const complete = new Set(await grantPermits(store, waitlists));
    const back = Math.max(...waitlists.map(({ state }) => (state.heldBack?.since ?? 0) + 1));
    for (const sharer of sharers) sharer.conclude(store.clock.now(), back);
    const isApplied =
      complete.size === waitlists.length && (await commitDecisions(context, waitlists, [...round.limits.values()]));

    for (const { events } of waitlists) unused.delete(events.waitlist);
    if (isApplied) {
      for (const { waitlist } of [...own, ...waitlists.map(({ events }) => events)]) open.delete(waitlist);
      openKeys.splice(0, ownKeys.length);
    } else {
      for (const { events } of waitlists)
        if (events.isFrontLocked || events.needsLookahead) open.set(events.waitlist, events);
      await Promise.all(waitlists.map(({ events }) => refreshArrivals(store, events)));
    }
    together = isApplied ? Math.min(together * 2, SHARERS_TOGETHER) : Math.ceil(together / 2);
  }
}

async function commitDecisions(
  context: LimiterContext,
  decisions: GroupDecision[],
  limits: readonly SharedDecision[],
): Promise<boolean> {
  const { store, leaseMs, capacity } = context;
  const now = store.clock.now();
  const permits = new Map(decisions.flatMap(({ granted }) => [...granted]));
  const writes: Write[] = [...decisions, ...limits].flatMap((decision) => decision.writes());
  const [single, batches]: [Row[], Row[][]] = [[], []];
  for (const { granted, batches: own, events } of decisions) {
    const runsHere = (row: Row | undefined): boolean => !!row?.job && !!events.runHere?.has(row.id);
    for (const [row, permit] of granted) {
      if (runsHere(row)) writes.push(updateRow(row, enqueue(row, defined(row.job), now, permit)));
      else if (own.length === 0) single.push(row);
    }
    batches.push(...own.filter(([first]) => !runsHere(first)));
  }
  const jobs = [...pack(single, capacity.demand(single.length, false)), ...batches].map((rows) => {
    const queued = queueInJob(rows, now, leaseMs, permits);
    writes.push(...queued.writes);
    return queued.job;
  });
  await capacity.announce(jobs.map(({ queue }) => queue));

  // With few waitlists in the commit, the locked row is taken to be at the front of each. The next try then grants nothing.
  const noteLock = (): boolean => {
    if (decisions.length <= (limits.length > 0 ? 2 : 1))
      for (const { events } of decisions) events.isFrontLocked = true;
    return false;
  };
  // A try that grants nothing and still meets a lock has nothing more to leave out, so it waits for the lock.
  const writer = decisions.every(({ events }) => events.isFrontLocked) ? store : store.noWait;
  const won = writes.length === 0 || (await writer.commit(writes).catch(ifLocked(noteLock)));
  if (won) context.onApplied(decisions, limits, jobs);
  return won;
}

/** After a lost race: reads the arrivals again, and drops those that have been canceled or moved meanwhile. */
async function refreshArrivals(store: StoreGateway, { arrivals }: GroupEvents): Promise<void> {
  const earlier = [...arrivals.values()];
  await store.mapRows([...arrivals.keys()], (row, index) => {
    const { id, job, permit } = defined(earlier[index]);
    if (isQueuedIn(row, defined(job)) && row.permit === permit) arrivals.set(id, row);
    else arrivals.delete(id);
  });
}
