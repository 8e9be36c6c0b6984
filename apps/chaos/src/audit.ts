import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type EventKind, needsTwoRuns } from './workload.ts';

/** Each of these must be 0, but for the repeats. */
export interface Audit {
  /** Accepted, and no run came to its end. */
  lost: number;
  /** Runs that began before the time asked for. */
  early: number;
  /** Runs with no earlier hook for their attempt. */
  withoutHook: number;
  /** Attempts that were started twice. */
  sameAttempt: number;
  /** Runs beyond those that the workload asks for. */
  repeats: number;
}

interface Event {
  readonly kind: EventKind;
  readonly attempt: number;
  readonly order: number;
  readonly time: number;
}

/** Judges by the processes' own logs alone. `dueAt` has the time asked for, for each operation. */
export function audit(folder: string, dueAt: readonly number[]): Audit {
  const events = dueAt.map((): Event[] => []);
  for (const file of readdirSync(folder)) {
    for (const line of readFileSync(join(folder, file), 'utf8').split('\n').slice(0, -1)) {
      const [kind, n, attempt, order, time] = line.split(' ');
      events[Number(n)]?.push({
        kind: kind as EventKind,
        attempt: Number(attempt),
        order: Number(order),
        time: Number(time),
      });
    }
  }
  const found: Audit = { lost: 0, early: 0, withoutHook: 0, sameAttempt: 0, repeats: 0 };
  for (const [n, own] of events.entries()) {
    const starts = own.filter(({ kind }) => kind === 'start');
    const hasHook = (start: Event): boolean =>
      own.some(({ kind, attempt, order }) => kind === 'hook' && attempt === start.attempt && order <= start.order);
    found.lost += own.some(({ kind }) => kind === 'end') ? 0 : 1;
    found.early += starts.filter(({ time }) => time < (dueAt[n] as number)).length;
    found.withoutHook += starts.filter((start) => !hasHook(start)).length;
    found.sameAttempt += starts.length - new Set(starts.map(({ attempt }) => attempt)).size;
    found.repeats += Math.max(0, starts.length - (needsTwoRuns(n) ? 2 : 1));
  }
  return found;
}
