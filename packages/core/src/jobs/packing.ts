import { sumBy } from 'es-toolkit';
import { defined } from '../base/errors.ts';
import type { Policy } from '../model/policy.ts';
import { groupLaneOf, type Row } from '../model/row.ts';
import { MOST_IN_A_JOB } from '../ports/job-entry.ts';
import { sizeOf } from '../ports/read-budget.ts';

/** A worker reads all of a job's rows when it takes the job. */
export const MOST_CHARACTERS = 256 * 1024;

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

/** How many operations go into one job. It keeps the jobs small enough that every slot gets one. */
export function jobSize({ backlog, slots }: Demand): number {
  return Math.min(MOST_IN_A_JOB, Math.floor(backlog / Math.max(slots || SLOTS_WITHOUT_WORKERS, LEAST_SLOTS)));
}

/** An operation that crashed before may have to wait until it can run alone, and must keep no other waiting. */
function needsOwnJob({ crashes, policy }: Row, { slow }: Demand): boolean {
  return crashes > 0 || slow.has(policy.name);
}

function kindOf({ priority, queue, version, name }: Policy): string {
  return `${priority}:${queue}:${version}:${name}`;
}

/** Sorts rows into jobs, in the order in which to send them. */
export function pack(rows: readonly Row[], demand: Demand): Row[][] {
  const size = jobSize(demand);
  const jobs: Row[][] = [];
  const open = new Map<string, { rows: Row[]; characters: number }>();
  let policy: Policy | undefined;
  let kind = '';
  for (const row of rows.toSorted(byUrgency)) {
    if (row.policy !== policy) [policy, kind] = [row.policy, kindOf(row.policy)];
    if (needsOwnJob(row, demand)) {
      jobs.push([row]);
      continue;
    }
    let job = open.get(kind);
    if (!job || job.rows.length >= size || job.characters + sizeOf(row) > MOST_CHARACTERS) {
      job = { rows: [], characters: 0 };
      open.set(kind, job);
      jobs.push(job.rows);
    }
    job.rows.push(row);
    job.characters += sizeOf(row);
  }
  return jobs;
}

/** The same for permits, each a list of rows. `sizeFor` gives how many operations the job that begins with a row may have. */
export function packPermits(permits: readonly Row[][], demand: Demand, sizeFor: (first: Row) => number): Row[][][] {
  const jobs: Row[][][] = [];
  const open = new Map<string, { permits: Row[][]; room: number; characters: number }>();
  const countByLane = new Map<string | undefined, number>();
  for (const rows of permits) {
    const first = defined(rows[0]);
    // A job's operations run in turn, so two permits of one group in a job would leave one of them unused.
    const count = (countByLane.get(groupLaneOf(first)) ?? 0) + 1;
    countByLane.set(groupLaneOf(first), count);
    const [kind, characters] = [`${count} ${kindOf(first.policy)}`, sumBy(rows, sizeOf)];
    const isAlone = needsOwnJob(first, demand);
    let job = isAlone ? undefined : open.get(kind);
    if (!job || job.room < rows.length || job.characters + characters > MOST_CHARACTERS) {
      job = { permits: [], room: sizeFor(first), characters: 0 };
      if (!isAlone) open.set(kind, job);
      jobs.push(job.permits);
    }
    job.permits.push(rows);
    job.room -= rows.length;
    job.characters += characters;
  }
  return jobs;
}

/** By priority, then by time, then in the order in which they were made. */
export function byUrgency(a: Row, b: Row): number {
  return b.policy.priority - a.policy.priority || a.shouldRunAt - b.shouldRunAt || (a.position < b.position ? -1 : 1);
}
