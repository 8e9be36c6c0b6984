import { isNotNil } from 'es-toolkit';
import type { Eventual } from '../base/async/eventual.ts';
import { defined } from '../base/errors.ts';
import type { Row } from '../model/row.ts';
import { isQueuedIn } from '../model/transitions.ts';
import type { JobData } from '../ports/job-entry.ts';
import { JOB, jobKey, newJobId } from '../ports/job-entry.ts';
import type { EntryWrite } from '../ports/store.ts';
import type { StoreAccess } from '../ports/store-access.ts';
import type { Job, Transport } from '../ports/transport.ts';
import { deleteEntry, putEntry } from '../ports/writes.ts';

/** A job, and its operations as they are once queued in it. */
export interface QueuedJob {
  readonly job: Job;
  readonly members: Row[];
}

/** For rows of one class, queue and priority. */
export function newJob(rows: readonly Row[], now: number, permits?: readonly number[]): Job {
  const { name, queue, priority } = defined(rows[0]).policy;
  const dueAt = rows.reduce((earliest, row) => Math.min(earliest, row.shouldRunAt), now);
  const id = newJobId(now);
  return { id, origin: id, name, queue, priority, dueAt, depth: 0, ids: rows.map((row) => row.id), permits };
}

/** A job for some of the operations of another. Their rows still name the origin, so none is rewritten. */
export function partOf(job: Job, ids: readonly string[], now: number, permits?: readonly number[]): Job {
  return { ...job, id: newJobId(now), depth: job.depth + 1, ids, permits };
}

export function recordJob(job: Job, deadline: number): EntryWrite {
  const { id, origin, queue, ids } = job;
  const data: JobData = { id, origin, queue, ids, deadline };
  return putEntry({ kind: JOB, key: jobKey(job), at: job.dueAt, data }, 'any');
}

/** Only for a job in which no operation is queued any more. */
export function forgetJob(job: Pick<Job, 'id' | 'origin'>): EntryWrite {
  return deleteEntry({ kind: JOB, key: jobKey(job) }, 'any');
}

/** For jobs whose entries are stored. It never rejects, because recovery finds a job that was not sent by its entry. */
export async function sendRecordedJobs(transport: Eventual<Transport>, jobs: readonly Job[]): Promise<void> {
  await Promise.resolve(transport)
    .then((connected) => connected.send(jobs))
    .catch(() => {});
}

/** The rows of these ids that are still queued in a job. A job is packed by size, so they fit in memory together. */
export async function queuedIn(access: StoreAccess, origin: string, ids: readonly string[]): Promise<Row[]> {
  return (await access.mapRows(ids, (row) => (isQueuedIn(row, origin) ? row : undefined))).filter(isNotNil);
}
