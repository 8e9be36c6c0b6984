import type { LogEntry } from './log.ts';
import { overLimit } from './overlaps.ts';
import type { Orders } from './producer.ts';
import { featureOf, needsTwoRuns, TENANT_CONCURRENCY, tenantOf } from './workload.ts';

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
  /** Runs that began before their dependency had come to its end. */
  beforeDependency: number;
  /** Steps that were done again by a later attempt, although they had been stored. */
  stepsRedone: number;
  /** Last attempts that began while their tenant had its limit of last attempts running. */
  overLimit: number;
  /** Runs beyond those that the workload asks for. */
  repeats: number;
}

/** Judges by the processes' own logs alone. */
export function audit(entries: readonly LogEntry[], { dueAt, after }: Orders): Audit {
  const events = dueAt.map((): LogEntry[] => []);
  for (const entry of entries) if (!entry.kind.includes(':')) events[entry.n]?.push(entry);
  const found: Audit = {
    lost: 0,
    early: 0,
    withoutHook: 0,
    sameAttempt: 0,
    beforeDependency: 0,
    stepsRedone: 0,
    overLimit: overLimit(
      events.filter((_, n) => featureOf(n) === 'limit'),
      tenantOf,
      TENANT_CONCURRENCY,
    ),
    repeats: 0,
  };
  for (const [n, own] of events.entries()) {
    const starts = own.filter(({ kind }) => kind === 'start');
    const hasHook = (start: LogEntry): boolean =>
      own.some(({ kind, attempt, order }) => kind === 'hook' && attempt === start.attempt && order <= start.order);
    found.lost += own.some(({ kind }) => kind === 'end') ? 0 : 1;
    found.early += starts.filter(({ time }) => time < (dueAt[n] as number)).length;
    found.withoutHook += starts.filter((start) => !hasHook(start)).length;
    found.sameAttempt += starts.length - new Set(starts.map(({ attempt }) => attempt)).size;
    const awaited = events[after.get(n) ?? -1];
    const isFree = (start: LogEntry): boolean =>
      !awaited || awaited.some(({ kind, order }) => kind === 'end' && order <= start.order);
    const wasStored = (step: LogEntry): boolean =>
      own.some(({ kind, attempt }) => kind === 'stepped' && attempt < step.attempt);
    found.beforeDependency += starts.filter((start) => !isFree(start)).length;
    found.stepsRedone += own.filter((event) => event.kind === 'step' && wasStored(event)).length;
    found.repeats += Math.max(0, starts.length - (needsTwoRuns(n) ? 2 : 1));
  }
  return found;
}
