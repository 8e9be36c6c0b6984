import { newId } from '../state/ids.ts';
import type { Row } from '../state/row.ts';
import { enqueue, isQueuedIn } from '../state/transitions.ts';
import type { Access } from '../store/access.ts';
import type { EntryWrite, Write } from '../store/contract.ts';
import { deleteEntry, putEntry, updateRow } from '../store/writes.ts';
import type { Job } from './contract.ts';

/**
 * Each job has an entry in the store for as long as an operation is queued in it. That is how lost jobs
 * are found, and queued operations listed. Entries sort by `dueAt` and then by origin, so a hand-back moves no operation.
 */
export const JOB = 'job';

export interface JobData extends Pick<Job, 'id' | 'origin' | 'queue' | 'ids'> {
  /** By when the job must have been sent. */
  readonly deadline: number;
}

/** For rows of one class, queue and priority. */
export function newJob(rows: readonly Row[], now: number): Job {
  const { name, queue, priority } = (rows[0] as Row).policy;
  const dueAt = rows.reduce((earliest, row) => Math.min(earliest, row.shouldRunAt), now);
  const id = newJobId(now);
  return { id, origin: id, name, queue, priority, dueAt, depth: 0, ids: rows.map((row) => row.id) };
}

/** A new job, with the writes that queue the rows in it. `turnOf` gives a row's place under its limit. */
export function queueInJob(
  rows: readonly Row[],
  now: number,
  lease: number,
  turnOf?: (row: Row) => string | undefined,
): { job: Job; members: Row[]; writes: Write[] } {
  const job = newJob(rows, now);
  const members = rows.map((row) => enqueue(row, job.id, now, turnOf?.(row)));
  const writes: Write[] = members.map((member, index) => updateRow(rows[index] as Row, member));
  writes.push(recordJob(job, now + lease));
  return { job, members, writes };
}

/** A job for some of the operations of another. Their rows still name the origin, so none is rewritten. */
export function partOf(job: Job, ids: readonly string[], now: number): Job {
  return { ...job, id: newJobId(now), depth: job.depth + 1, ids };
}

export function recordJob(job: Job, deadline: number): EntryWrite {
  const { id, origin, queue, ids } = job;
  const data: JobData = { id, origin, queue, ids, deadline };
  return putEntry({ kind: JOB, key: keyOf(job), at: job.dueAt, data }, 'any');
}

/** Only for a job in which no operation is queued any more. */
export function forgetJob(job: Job): EntryWrite {
  return deleteEntry({ kind: JOB, key: keyOf(job) }, 'any');
}

/** Those of these operations that are still queued in a job. They were packed by size, so they fit in memory together. */
export async function queuedIn(access: Access, origin: string, ids: readonly string[]): Promise<Row[]> {
  return (await access.project(ids, (row) => (isQueuedIn(row, origin) ? [row] : []))).flat();
}

function keyOf({ origin, id }: Job): string {
  return `${origin}/${id}`;
}

/** BullMQ refuses ids that are all digits. */
function newJobId(now: number): string {
  return `j${newId(now)}`;
}
