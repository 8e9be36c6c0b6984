import type { Cron } from '../../base/time/cron.ts';
import { SECOND } from '../../base/time/duration.ts';
import { end } from '../../model/end.ts';
import { revise } from '../../model/next-row.ts';
import type { Row } from '../../model/row.ts';
import type { Recurrence } from './options.ts';

/** A tick this late is still on time, since an Operator may pass only once a minute. */
const ON_TIME_MS = 90 * SECOND;
const MISSED = {
  kind: 'canceled',
  reason: 'It was missed: its queue had no worker, or was paused, until the next tick.',
} as const;

/** The ticks from `first` up to `now` that make an operation, and the tick to go on from. */
export function ticksDue(
  cron: Cron,
  missed: Recurrence['missed'],
  first: number,
  now: number,
  most: number,
): { ticks: number[]; next: number } {
  const ticks = [first];
  let next = cron(first);
  if (missed === 'all') {
    for (; next <= now && ticks.length < most; next = cron(next)) ticks.push(next);
    return { ticks, next };
  }
  let last = first;
  if (next <= now) next = recentTick(cron, next, now);
  for (; next <= now; next = cron(next)) last = next;
  return { ticks: missed === 'skip' && now - last > ON_TIME_MS ? [] : [last], next };
}

/** A tick near `now` and not after it, so that a long outage is not walked through tick by tick. */
function recentTick(cron: Cron, earliest: number, now: number): number {
  for (let span = 2 * SECOND; now - span > earliest; span *= 4) {
    const tick = cron(now - span);
    if (tick <= now) return tick;
  }
  return earliest;
}

/** Cancels a tick's operation that is due and has never started. One that is held, or waits for its window, stays. */
export function cancelAsMissed(row: Row, now: number): Row | undefined {
  const isDue = row.finishedAt === null && row.state !== 'held' && row.shouldRunAt <= now;
  return isDue && row.attempts === 0 ? end(row, MISSED, now) : undefined;
}

/** Gives a tick's new operation a deadline, past which it would no longer be on time. */
export function expiringWhenLate(row: Row): Row {
  const deadline = Math.min(row.shouldRunAt + ON_TIME_MS, row.features?.deadline ?? Infinity);
  return revise(row, { features: { ...row.features, expires: { delay: deadline - row.shouldRunAt }, deadline } });
}
