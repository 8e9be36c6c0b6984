import { newId } from '../state/ids.ts';
import type { Policy } from '../state/policy.ts';
import type { Row } from '../state/row.ts';
import { enqueue } from '../state/transitions.ts';
import type { EntryWrite, Write } from '../store/contract.ts';
import { deleteEntry, putEntry, updateRow } from '../store/writes.ts';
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

/** A new job for rows of one class, queue and priority, with the writes that queue them in it. `turnOf` gives a row's place under its limit. */
export function queueInJob(
  rows: readonly Row[],
  now: number,
  lease: number,
  turnOf?: (row: Row) => string | undefined,
): { job: Job; members: Row[]; writes: Write[] } {
  const job = newJob(
    (rows[0] as Row).policy,
    rows.map(({ id }) => id),
    now,
  );
  const members = rows.map((row) => enqueue(row, job.id, now, turnOf?.(row)));
  const writes: Write[] = members.map((member, index) => updateRow(rows[index] as Row, member));
  writes.push(recordJob(job, now + lease));
  return { job, members, writes };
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
