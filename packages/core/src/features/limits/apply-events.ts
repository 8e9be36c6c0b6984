import { chunk } from 'es-toolkit';
import { defined } from '../../base/errors.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { ifLocked } from '../../commit/locks.ts';
import type { Registry } from '../../definition/registry.ts';
import type { WorkerCapacity } from '../../jobs/capacity.ts';
import { queueInJob } from '../../jobs/job-entries.ts';
import { pack } from '../../jobs/packing.ts';
import type { Row } from '../../model/row.ts';
import { idInTerm, waitlistFront } from '../../model/terms.ts';
import { enqueue, isQueuedIn } from '../../model/transitions.ts';
import type { Entry, Write } from '../../ports/store.ts';
import type { Job } from '../../ports/transport.ts';
import { updateRow } from '../../ports/writes.ts';
import { GroupDecision, type GroupEvents } from './group-decision.ts';
import { type GroupIdentity, type GroupState, LIMIT } from './group-state.ts';

export interface LimiterContext {
  readonly store: StoreGateway;
  readonly registry: Registry;
  readonly leaseMs: number;
  readonly capacity: WorkerCapacity;
  /** The ids of arrivals that a caller will run itself, in the job that they are in. */
  readonly runHere: ReadonlySet<string>;
  /** Called for each commit that applied, with the jobs that are to be sent. */
  onApplied(decisions: readonly GroupDecision[], jobs: Job[]): void;
}

/** This many groups are committed together, so that they can share jobs. After a lost race, fewer are. */
const GROUPS_TOGETHER = 96;

/** Reads, decides and commits for each group, and tries again until every group's decision has applied. */
export async function applyGroupEvents(context: LimiterContext, all: readonly GroupEvents[]): Promise<void> {
  for (let [open, together] = [all, GROUPS_TOGETHER]; open.length > 0; together = Math.ceil(together / 8)) {
    await context.capacity.refresh();
    const decisions = await beginDecisions(context, open);
    const complete = await grantPermits(context.store, decisions);
    const commits = chunk(complete, together).map(async (some) => ((await commitDecisions(context, some)) ? some : []));
    const applied = new Set((await Promise.all(commits)).flat());
    open = decisions.filter((decision) => !applied.has(decision)).map(({ events }) => events);
    await Promise.all(open.map((events) => refreshArrivals(context.store, events)));
  }
}

async function beginDecisions(context: LimiterContext, all: readonly GroupEvents[]): Promise<GroupDecision[]> {
  const { store, registry, leaseMs, capacity } = context;
  const waitlists = all.map(({ waitlist }) => waitlist);
  const entries = (await store.driver.entries(LIMIT, waitlists)) as (Entry<GroupState> | undefined)[];
  const now = store.clock.now();
  const decisions = all.flatMap((events, index) => {
    const identity = identityOf(registry, entries[index]?.data, events.sample);
    return identity ? [new GroupDecision(events, entries[index], identity, now, leaseMs, capacity.slots)] : [];
  });
  const verify = async (decision: GroupDecision): Promise<void> =>
    decision.verify(await store.mapRows(decision.idsToVerify, (row) => decision.holderOf(row)), store.clock.now());
  await Promise.all(decisions.filter(({ idsToVerify }) => idsToVerify.length > 0).map(verify));
  return decisions;
}

/** The numbers come from the class as it is now, so a limit that a deploy has changed also applies to stored operations. */
function identityOf(
  registry: Registry,
  stored: GroupIdentity | undefined,
  row: Row | undefined,
): GroupIdentity | undefined {
  const known =
    stored ??
    (row && {
      name: row.policy.name,
      group: row.features?.group ?? null,
      limit: row.policy.limit ?? { concurrency: 1, rate: null },
      ofSchedule: !row.policy.limit,
    });
  if (!known) return undefined;
  const { name, group, limit, ofSchedule } = known;
  return { name, group, ofSchedule, limit: (!ofSchedule && registry.find(name)?.policy.limit) || limit };
}

/**
 * Grants permits, and leaves out the decisions whose read of their waitlist was stale.
 * The waitlists are read after the entries, so an arrival
 * that is missed here has changed the entry, and makes the commit lose.
 */
async function grantPermits(store: StoreGateway, decisions: GroupDecision[]): Promise<GroupDecision[]> {
  const queries = decisions
    .map((decision) => ({ decision, waitlist: decision.events.waitlist, limit: decision.frontLength }))
    .filter(({ limit }) => limit > 0);
  if (queries.length === 0) return decisions;
  const fronts = (await store.driver.terms(queries.map(({ waitlist, limit }) => waitlistFront(waitlist, limit)))).map(
    (terms) => terms.map(idInTerm),
  );
  const unknown = queries.flatMap(
    ({ decision }, index) => fronts[index]?.filter((id) => !decision.events.arrivals.has(id)) ?? [],
  );
  const found = unknown.length > 0 ? await store.readToRun(unknown) : [];
  const rows = new Map(found.map((row, index) => [unknown[index], row]));
  const outdated = new Set<GroupDecision>();
  for (const [index, { decision }] of queries.entries()) {
    const [ids, { arrivals }] = [fronts[index] ?? [], decision.events];
    const firstUnread = ids.findIndex((id) => !arrivals.has(id) && !rows.has(id));
    const front = (firstUnread < 0 ? ids : ids.slice(0, firstUnread)).map((id) => arrivals.get(id) ?? rows.get(id));
    if (!decision.grant(front, firstUnread >= 0)) outdated.add(decision);
  }
  return decisions.filter((decision) => !outdated.has(decision));
}

async function commitDecisions(context: LimiterContext, decisions: GroupDecision[]): Promise<boolean> {
  const { store, leaseMs, capacity, runHere } = context;
  const now = store.clock.now();
  const permits = new Map(decisions.flatMap(({ granted }) => [...granted]));
  const writes: Write[] = decisions.flatMap((decision) => decision.writes());
  const toSend: Row[] = [];
  for (const [row, permit] of permits) {
    if (runHere.has(row.id) && row.job) writes.push(updateRow(row, enqueue(row, row.job, now, permit)));
    else toSend.push(row);
  }
  const jobs = pack(toSend, capacity.demand(toSend.length, false)).map((rows) => {
    const queued = queueInJob(rows, now, leaseMs, permits);
    writes.push(...queued.writes);
    return queued.job;
  });
  await capacity.announce(jobs.map(({ queue }) => queue));
  // With one group in the commit, the locked row must be at the front of its waitlist. The next try then grants nothing.
  const noteLock = (): boolean => {
    if (decisions.length === 1) defined(decisions[0]).events.isFrontLocked = true;
    return false;
  };
  // A try that grants nothing and still meets a lock has nothing more to leave out, so it waits for the lock.
  const writer = decisions.every(({ events }) => events.isFrontLocked) ? store : store.noWait;
  const won = writes.length === 0 || (await writer.commit(writes).catch(ifLocked(noteLock)));
  if (won) context.onApplied(decisions, jobs);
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
