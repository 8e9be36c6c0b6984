import { groupBy, partition } from 'es-toolkit';
import { chunkByWeight } from '../base/async/chunk-by-weight.ts';
import { defined } from '../base/errors.ts';
import { BATCH_WRITES } from '../commit/batching.ts';
import type { WorkerCapacity } from '../jobs/capacity.ts';
import { type QueuedJob, queueInJob } from '../jobs/job-entries.ts';
import { pack } from '../jobs/packing.ts';
import { encodePolicy } from '../model/policy.ts';
import { type Row, waitlistOf } from '../model/row.ts';
import type { Write } from '../ports/store.ts';
import type { OperatorContext } from './context.ts';

const ROWS_TOGETHER = BATCH_WRITES / 2;

/**
 * Commits due rows as queued, each job with its members in one transaction. If that loses a race, the rows that are
 * still due come with the next page. Resolves to the jobs that were committed.
 */
export async function commitAsQueued(
  { store, leaseMs }: OperatorContext,
  capacity: WorkerCapacity,
  rows: readonly Row[],
): Promise<QueuedJob[]> {
  const [waitlisted, free] = partition(rows, (row) => waitlistOf(row) !== undefined);
  const packs = pack(free, capacity.demand(free.length, false));
  await capacity.announce(packs.map(([first]) => defined(first).policy.queue));

  const now = store.clock.now();
  const commit = async (together: Row[][]): Promise<QueuedJob[]> => {
    const jobs = together.map((due) => queueInJob(due, now, leaseMs));
    return (await store.commitUnlessLocked(([] as Write[]).concat(...jobs.map(({ writes }) => writes)))) ? jobs : [];
  };
  // The rows of one waitlist are committed together, so that none joins it ahead of a row that is due earlier.
  const commitWaitlists = (some: Row[]): Promise<QueuedJob[]> =>
    commit(Object.values(groupBy(some, ({ policy }) => encodePolicy(policy))));
  // Many waitlists are tried in one transaction, and each by itself only after a lost race.
  const commitTogether = async (waitlists: Row[][]): Promise<QueuedJob[]> => {
    const all = await commitWaitlists(waitlists.flat());
    return all.length > 0 ? all : (await Promise.all(waitlists.map(commitWaitlists))).flat();
  };
  const waitlists = Object.values(groupBy(waitlisted, (row) => defined(waitlistOf(row)))).map((own) =>
    own.slice(0, ROWS_TOGETHER),
  );
  const batches = [...chunkByWeight(waitlists, (own) => own.length / ROWS_TOGETHER)];
  return (await Promise.all([...packs.map((due) => commit([due])), ...batches.map(commitTogether)])).flat();
}
