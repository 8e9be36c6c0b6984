import { newId } from '../state/ids.ts';
import type { Policy } from '../state/policy.ts';
import type { EntryWrite } from '../store/contract.ts';
import { deleteEntry, putEntry } from '../store/writes.ts';
import type { Job } from './contract.ts';

/**
 * Each job has an entry in the store for as long as an operation is queued in it. That is how lost jobs
 * are found. The entry's time is the deadline by which the job must have been sent.
 */
export const JOB = 'job';

export type JobData = Pick<Job, 'origin' | 'queue' | 'ids'>;

export function newJob({ name, queue, priority }: Policy, ids: readonly string[], now: number): Job {
  const id = newJobId(now);
  return { id, origin: id, name, queue, priority, depth: 0, ids };
}

/** A job for some of the operations of another. Their rows still name the origin, so none is rewritten. */
export function partOf(job: Job, ids: readonly string[], now: number): Job {
  return { ...job, id: newJobId(now), depth: job.depth + 1, ids };
}

export function recordJob({ id, origin, queue, ids }: Job, deadline: number): EntryWrite {
  return putEntry({ kind: JOB, key: id, at: deadline, data: { origin, queue, ids } satisfies JobData }, 'any');
}

/** Only for a job in which no operation is queued any more. */
export function forgetJob(job: Job): EntryWrite {
  return deleteEntry({ kind: JOB, key: job.id }, 'any');
}

/** BullMQ refuses ids that are all digits. */
function newJobId(now: number): string {
  return `j${newId(now)}`;
}
