import { LIMITS } from '../base/limits.ts';
import { type Row, waitlistOf } from '../model/row.ts';
import { MOST_IN_A_JOB } from '../ports/job-entry.ts';
import { sizeOf } from '../ports/read-budget.ts';

/** A worker reads all of a job's rows when it takes the job. */
const MOST_CHARACTERS = 256 * 1024;
/** So that a handful of due operations is never taken for a backlog. */
const LEAST_SLOTS = 16;
const SLOTS_WITHOUT_WORKERS = 100;

export interface Demand {
  /** About how many operations are being queued around now. */
  readonly backlog: number;
  /** The slots of all live workers. */
  readonly slots: number;
  readonly slow: ReadonlySet<string>;
}

/** Sorts rows into jobs, in the order in which to send them. It keeps them small enough that every slot gets one. */
export function pack(rows: readonly Row[], { backlog, slots, slow }: Demand): Row[][] {
  const size = Math.min(MOST_IN_A_JOB, Math.floor(backlog / Math.max(slots || SLOTS_WITHOUT_WORKERS, LEAST_SLOTS)));
  const jobs: Row[][] = [];
  const open = new Map<string, { rows: Row[]; characters: number }>();
  const countByWaitlist = new Map<string, number>();
  let policy: Row['policy'] | undefined;
  let kind = '';
  for (const row of rows.toSorted(byUrgency)) {
    if (row.policy !== policy) {
      policy = row.policy;
      kind = `${policy.priority}:${policy.queue}:${policy.version}:${policy.name}`;
    }
    // An operation that crashed before may have to wait until it can run alone, and must keep no other waiting.
    if (row.crashes > 0 || slow.has(policy.name)) {
      jobs.push([row]);
      continue;
    }
    // A job's operations run in turn, so two from one waitlist would leave a permit unused.
    const waitlist = waitlistOf(row);
    if (waitlist !== undefined) countByWaitlist.set(waitlist, (countByWaitlist.get(waitlist) ?? 0) + 1);
    const own = waitlist === undefined ? kind : `${countByWaitlist.get(waitlist)} ${kind}`;
    let job = open.get(own);
    if (!job || job.rows.length >= size || job.characters + sizeOf(row) > MOST_CHARACTERS) {
      job = { rows: [], characters: 0 };
      open.set(own, job);
      jobs.push(job.rows);
    }
    job.rows.push(row);
    job.characters += sizeOf(row);
  }
  return jobs;
}

/** By priority, then by time, then in the order in which they were made. */
export function byUrgency(a: Row, b: Row): number {
  return b.policy.priority - a.policy.priority || a.shouldRunAt - b.shouldRunAt || (a.position < b.position ? -1 : 1);
}

/** Cuts rows, in order, into batches that are full by their number or their size, and what is left over. */
export function cutIntoBatches(rows: readonly Row[], size: number): { full: Row[][]; rest: Row[] } {
  const full: Row[][] = [];
  let [rest, characters]: [Row[], number] = [[], 0];
  for (const row of rows) {
    characters += row.payload.length;
    if (rest.push(row) < size && characters < LIMITS.batchCharacters) continue;
    full.push(rest);
    [rest, characters] = [[], 0];
  }
  return { full, rest };
}
