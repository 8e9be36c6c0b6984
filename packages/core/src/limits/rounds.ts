/** A round reads some groups, decides on them, and commits the decisions together with the jobs that hold their new permits. */

import { chunk, partition } from 'es-toolkit';
import { chunkByWeight } from '../base/async/chunk-by-weight.ts';
import { defined } from '../base/errors.ts';
import { BATCH_WRITES } from '../commit/batching.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import { ifLocked } from '../commit/locks.ts';
import type { WorkerCapacity } from '../jobs/capacity.ts';
import type { QueuedJob } from '../jobs/job-entries.ts';
import { newJob, queuedIn, recordJob } from '../jobs/job-entries.ts';
import type { Row } from '../model/row.ts';
import { enqueue } from '../model/transitions.ts';
import type { Write } from '../ports/store.ts';
import { updateRow } from '../ports/writes.ts';
import type { GroupDecision } from './decision.ts';
import { needsPermits } from './group-state.ts';
import type { ReadContext } from './read-groups.ts';
import { beginDecisions, grantPermits, readFronts, SharingRound } from './read-groups.ts';
import { Report } from './report.ts';
import { type SharedDecision, shareOut } from './shared-limits.ts';

export interface RoundContext extends ReadContext {
  readonly capacity: WorkerCapacity;
  /** Sorts the permits, each a list of rows, into jobs. */
  pack(permits: readonly Row[][], moreAreDue: boolean): Row[][][];
  /** Called for each commit that applied. */
  onApplied(decisions: readonly GroupDecision[], limits: readonly SharedDecision[], jobs: QueuedPermits[]): void;
}

/** A job that is recorded, and whose hooks are yet to be called. */
export interface QueuedPermits extends QueuedJob {
  /** The members whose hooks were called for an earlier permit. */
  readonly hooked: ReadonlySet<Row>;
}

/** This many groups are committed together, so that their permits can share jobs. After a lost race, fewer are. */
const GROUPS_TOGETHER = 250;

/** However many groups there are, each may take this many quick operations at a time, since a decision costs as much as several runs. */
const LEAST_SHARE = 50;
const ROWS_IN_A_COMMIT = BATCH_WRITES;
/** Groups that have a limit in common are written in one commit, so fewer go together. */
const SHARERS_TOGETHER = 50;
/** The groups that have shared limits are given about this many permits at a time. */
const SHARED_AT_ONCE = BATCH_WRITES;

/** Decides on the group of each report, and on the shared limits with these keys, until every decision has applied. */
export async function decideOn(
  context: RoundContext,
  reports: readonly Report[],
  keys: readonly string[],
): Promise<void> {
  const sharers: GroupDecision[] = [];
  for (let [open, together] = [reports, GROUPS_TOGETHER]; open.length > 0; together = Math.ceil(together / 8)) {
    const [shared, own] = partition(await beginDecisions(context, open), ({ state }) => !!state.shared);
    sharers.push(...shared);
    const applied = new Set<GroupDecision>();
    const commit = async (part: GroupDecision[]): Promise<void> => {
      if (await commitDecisions(context, part)) for (const decision of part) applied.add(decision);
    };
    for (const some of chunk(own, GROUPS_TOGETHER)) {
      const plans = await readFronts(context.store, some, LEAST_SHARE);
      for (const part of chunkByWeight(plans, ({ front }) => front.ids.length / ROWS_IN_A_COMMIT))
        await Promise.all(chunk(await grantPermits(context.store, part), together).map(commit));
    }
    open = own.filter((decision) => !applied.has(decision)).map(({ report }) => report);
    await refreshInline(context.store, open);
  }
  await decideOnSharers(context, sharers, keys);
}

/** These rounds follow each other, because most often they have a limit in common and would only make each other lose. */
async function decideOnSharers(
  context: RoundContext,
  begun: readonly GroupDecision[],
  keys: readonly string[],
): Promise<void> {
  const { store } = context;
  const open = new Map(begun.map(({ report }) => [report.lane, report]));
  /** A decision is good for one round, unless an earlier round has written its group. */
  const unused = new Map(begun.map((decision) => [decision.report.lane, decision]));
  const openKeys = [...keys];
  let together = SHARERS_TOGETHER;
  while (open.size + openKeys.length > 0) {
    const own = [...open.values()].slice(0, together);
    const stale = own.filter(({ lane }) => !unused.has(lane));
    const fresh = stale.length > 0 ? await beginDecisions(context, stale) : [];
    const round = new SharingRound(context);
    const ownKeys = openKeys.slice(0, together);
    // After lost races a round stays small, so that a locked row is soon found.
    let mayAdd = together;
    await round.begin([...own.flatMap(({ lane }) => unused.get(lane) ?? []), ...fresh], ownKeys, (lane) => {
      if (mayAdd-- <= 0) return undefined;
      return Object.assign(open.get(lane) ?? new Report(lane), { isOnlyArrival: false });
    });

    const decisions = [...round.sharers.values()].map(({ decision }) => decision);
    const reports = decisions.map(({ report }) => report);
    shareOut([...round.sharers.values()], SHARED_AT_ONCE);
    const isComplete = (await grantPermits(store, await readFronts(store, decisions, 1))).length === decisions.length;
    const isApplied = isComplete && (await commitDecisions(context, decisions, round));
    for (const { lane } of reports) unused.delete(lane);
    if (isApplied) {
      for (const { lane } of [...own, ...reports]) open.delete(lane);
      openKeys.splice(0, ownKeys.length);
    } else {
      for (const report of reports) if (report.isFrontLocked || report.needsLookahead) open.set(report.lane, report);
      await refreshInline(store, reports);
    }
    together = isApplied ? Math.min(together * 2, SHARERS_TOGETHER) : Math.ceil(together / 2);
  }
}

async function commitDecisions(
  context: RoundContext,
  decisions: GroupDecision[],
  round?: SharingRound,
): Promise<boolean> {
  const { store, capacity } = context;
  const { jobs, writes } = queuePermits(context, decisions);
  const limits = round ? concludeSharing(round, store.clock.now()) : [];
  for (const decision of [...decisions, ...limits]) writes.push(...decision.writes());
  await capacity.announce(jobs.map(({ job }) => job.queue));

  // With few groups in the commit, the locked row is taken to be at the front of each. The next try then grants nothing.
  const noteLock = (): boolean => {
    if (decisions.length <= (round ? 2 : 1)) for (const { report } of decisions) report.isFrontLocked = true;
    return false;
  };
  // A try that grants nothing and still meets a lock has nothing more to leave out, so it waits for the lock.
  const writer = decisions.every(({ report }) => report.isFrontLocked) ? store : store.noWait;
  const won = writes.length === 0 || (await writer.commit(writes).catch(ifLocked(noteLock)));
  if (won) context.onApplied(decisions, limits, jobs);
  return won;
}

/** Makes the jobs for what was granted, and adds the permits to their groups. */
function queuePermits(
  context: RoundContext,
  decisions: readonly GroupDecision[],
): { jobs: QueuedPermits[]; writes: Write[] } {
  const now = context.store.clock.now();
  const owners = new Map<Row[], GroupDecision>();
  const [toPack, batches]: [Row[][], Row[][][]] = [[], []];
  for (const decision of decisions) {
    for (const rows of decision.granted) {
      const { job } = defined(rows[0]);
      owners.set(rows, decision);
      // An operation that its caller runs stays in the job that it has.
      if (job) decision.addPermit(rows, job, now);
      else if (decision.state.batch) batches.push([rows]);
      else toPack.push(rows);
    }
  }
  const writes: Write[] = [];
  const jobs = [
    ...context.pack(
      toPack,
      decisions.some(({ wantsMore }) => wantsMore),
    ),
    ...batches,
  ].map((permits): QueuedPermits => {
    const rows = ([] as Row[]).concat(...permits);
    const hasPermits = needsPermits(defined(owners.get(defined(permits[0]))).state);
    const job = newJob(rows, now, hasPermits ? permits.map(({ length }) => length) : undefined);
    const hooked = new Set<Row>();
    const members = rows.map((row) => {
      const member = enqueue(row, job.id, now);
      writes.push(updateRow(row, member));
      if (row.reasonCode === 'hooked') hooked.add(member);
      return member;
    });
    writes.push(recordJob(job, now + context.leaseMs));
    for (const own of permits) defined(owners.get(own)).addPermit(own, job.id, now);
    return { job, members, hooked };
  });
  return { jobs, writes };
}

function concludeSharing({ sharers, limits }: SharingRound, now: number): SharedDecision[] {
  const back = Math.max(...[...sharers.values()].map(({ decision }) => (decision.state.heldBack?.since ?? 0) + 1));
  for (const sharer of sharers.values()) sharer.conclude(now, back);
  return [...limits.values()];
}

/** After a lost race: reads again the operations that callers are to run, and drops those that have been canceled or moved meanwhile. */
async function refreshInline(store: StoreGateway, reports: readonly Report[]): Promise<void> {
  for (const report of reports.filter(({ inline }) => inline.length > 0)) {
    const rows = await Promise.all(report.inline.map(({ id, job }) => queuedIn(store, defined(job), [id])));
    report.inline = rows.flat();
  }
}
