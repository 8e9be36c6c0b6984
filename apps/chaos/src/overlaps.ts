import type { LogEntry } from './log.ts';

/** The start and the end of an operation's last attempt, which held its claim throughout. An earlier one may have been frozen and lost it. */
export function lastRunOf(events: readonly LogEntry[]): LogEntry[] {
  const last = Math.max(...events.map(({ kind, attempt }) => (kind === 'start' ? attempt : 0)));
  const run = events.filter(({ kind, attempt }) => attempt === last && (kind === 'start' || kind === 'end'));
  return run.length === 2 ? run : [];
}

/** How many last attempts began while their group had `most` of them running. */
export function overLimit(operations: readonly LogEntry[][], groupOf: (n: number) => number, most: number): number {
  const running = new Map<number, number>();
  return operations
    .flatMap(lastRunOf)
    .sort((a, b) => a.order - b.order)
    .filter(({ kind, n }) => {
      const count = (running.get(groupOf(n)) ?? 0) + (kind === 'start' ? 1 : -1);
      running.set(groupOf(n), count);
      return kind === 'start' && count > most;
    }).length;
}
