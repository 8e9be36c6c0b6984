import type { Cron } from '../time/cron.ts';
import { SECOND } from '../time/duration.ts';
import type { Recurrence } from './options.ts';

/** A tick this late is still on time, since an Operator may pass only once a minute. */
const ON_TIME_MS = 90 * SECOND;
const MOST_AT_ONCE = 100;

/** The ticks from `first` up to `now` that make an operation, and the tick to go on from. */
export function ticksDue(
  cron: Cron,
  missed: Recurrence['missed'],
  first: number,
  now: number,
): { ticks: number[]; next: number } {
  const ticks = [first];
  let next = cron(first);
  if (missed === 'all') {
    for (; next <= now && ticks.length < MOST_AT_ONCE; next = cron(next)) ticks.push(next);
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
