import { newId } from '../model/ids.ts';
import type { Job } from './transport.ts';

/**
 * Each job has an entry in the store for as long as an operation is queued in it. That is how lost jobs are found, and
 * how queued operations are listed. Entries sort by `dueAt` and then by origin, so splitting a job reorders no listing.
 */
export const JOB = 'job';

export const MOST_IN_A_JOB = 250;

export interface JobData extends Pick<Job, 'id' | 'origin' | 'queue' | 'ids'> {
  /** By when the job must have been sent. */
  readonly deadline: number;
}

export function jobKey({ origin, id }: Pick<Job, 'origin' | 'id'>): string {
  return `${origin}/${id}`;
}

/** BullMQ refuses ids that are all digits. */
export function newJobId(now: number): string {
  return `j${newId(now)}`;
}
