import { partition, sumBy } from 'es-toolkit';
import type { Row } from '../model/row.ts';
import type { PermitCounts } from './usage.ts';

/**
 * A permit belongs to a job, and covers some operations of one group, which a slot runs one after another. It lasts from when
 * they are queued until none of them is queued in that job or running. The names of its members are part of the stored format.
 */
export interface Permit {
  /** The origin of its job. */
  readonly job: string;
  /** When it was given. An operation that has started since then has started under this permit. */
  readonly since: number;
  /** The ids of the operations that were last known to be queued, and running. Each is on a line. */
  readonly queued: string;
  readonly running: string;
  /** How many starts may still follow, which count against a rate meanwhile. A batch is one start. */
  readonly unstarted: number;
  /** For a tick whose schedule's runs must not overlap, the key of that schedule. */
  readonly schedule?: string | undefined;
}

/** What a permit needs to know of an operation's row. It is undefined if the row is gone. */
export type Member = Pick<Row, 'state' | 'job' | 'startedAt'> | undefined;

export function joinIds(ids: readonly string[]): string {
  return ids.join('\n');
}

export function splitIds(ids: string): string[] {
  return ids ? ids.split('\n') : [];
}

export function idsUnder({ queued, running }: Permit): string[] {
  return [...splitIds(running), ...splitIds(queued)];
}

export function countPermits(permits: readonly Permit[]): PermitCounts {
  return { active: permits.length, unstarted: sumBy(permits, ({ unstarted }) => unstarted) };
}

/** A permit as it is now, or undefined if it is free, and how many operations are newly known to have started. */
export interface PermitChange {
  readonly permit: Permit | undefined;
  readonly starts: number;
}

/** For a permit whose slot has run all of its operations. */
export function afterAllEnded({ unstarted }: Permit): PermitChange {
  return { permit: undefined, starts: unstarted };
}

/** For a permit whose slot has started the last of its operations. */
export function afterLastStarted(permit: Permit): PermitChange {
  const running = permit.queued.slice(permit.queued.lastIndexOf('\n') + 1) || permit.running;
  return { permit: { ...permit, queued: '', running, unstarted: 0 }, starts: permit.unstarted };
}

/** Compares a permit with the rows that were read, by id. Of its other operations nothing new is known. */
export function afterReading(permit: Permit, rows: ReadonlyMap<string, Member>): PermitChange {
  const isQueued = (id: string): boolean => !rows.has(id) || rows.get(id)?.job === permit.job;
  const [queued, left] = partition(splitIds(permit.queued), isQueued);
  const running = [...splitIds(permit.running), ...left].filter(
    (id) => !rows.has(id) || rows.get(id)?.state === 'running',
  );
  const mayHaveStarted = (id: string): boolean => !rows.get(id) || (rows.get(id)?.startedAt ?? -1) >= permit.since;
  const starts = Math.min(left.filter(mayHaveStarted).length, permit.unstarted);
  if (queued.length + running.length === 0) return { permit: undefined, starts };
  const unstarted = Math.min(permit.unstarted - starts, queued.length);
  return { permit: { ...permit, queued: joinIds(queued), running: joinIds(running), unstarted }, starts };
}
