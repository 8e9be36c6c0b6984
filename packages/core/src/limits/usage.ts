/** The arithmetic of one group's limit, which lanes and shared limits have in common. */

import { sumBy } from 'es-toolkit';
import type { Limit } from '../model/policy.ts';

const SPANS_IN_A_RATE = 100;

export interface Usage {
  readonly limit: Limit;
  /** The starts within the rate's span, oldest first. Starts that are close together count as made at the last of them. */
  starts: [first: number, last: number, count: number][];
  pausedUntil: number;
}

/** How many permits are out, and how many starts may still follow under those. */
export interface PermitCounts {
  active: number;
  unstarted: number;
}

export function countStarts({ starts }: Usage): number {
  return sumBy(starts, ([, , count]) => count);
}

/** How many more permits the limit allows now. An operation that is sent and not started counts against the rate meanwhile. */
export function roomIn(usage: Usage, counts: PermitCounts, now: number): number {
  if (now < usage.pausedUntil) return 0;
  return Math.max(0, Math.min((usage.limit.concurrency ?? Infinity) - counts.active, startsLeft(usage, counts)));
}

/** How many more starts the rate allows now. */
export function startsLeft(usage: Usage, { unstarted }: PermitCounts): number {
  const { rate } = usage.limit;
  return rate ? rate.max - countStarts(usage) - unstarted : Infinity;
}

/** A start is noted after its claim, so `now` is late rather than early, and the rate is never exceeded. */
export function addStarts(usage: Usage, added: number, now: number): void {
  const { rate } = usage.limit;
  if (!rate || added === 0) return;
  const [first = -Infinity, last = now, count = 0] = usage.starts.at(-1) ?? [];
  if (now - first < rate.per / SPANS_IN_A_RATE)
    usage.starts = usage.starts.with(-1, [first, Math.max(last, now), count + added]);
  else usage.starts = [...usage.starts, [now, now, added]];
}

export function forgetOldStarts(usage: Usage, now: number): void {
  if (usage.starts.length > 0)
    usage.starts = usage.starts.filter(([, last]) => last + (usage.limit.rate?.per ?? 0) > now);
}

/** When the passing of time alone next frees a permit. */
export function nextPermitAt({ limit, starts, pausedUntil }: Usage, now: number): number {
  return now < pausedUntil ? pausedUntil : (starts[0]?.[1] ?? Infinity) + (limit.rate?.per ?? 0);
}

/** When the last start stops counting and a pause has ended, after which an idle group's entry can be deleted. */
export function idleAt({ limit, starts, pausedUntil }: Usage, now: number): number {
  const at = Math.max((starts.at(-1)?.[1] ?? -Infinity) + (limit.rate?.per ?? 0), pausedUntil);
  return at > now ? at : Infinity;
}

/** For after the store's clock was set back. */
export function rewindStarts<Own extends Usage>(usage: Own, now: number): Own {
  return {
    ...usage,
    starts: usage.starts.map(([first, last, count]) => [Math.min(first, now), Math.min(last, now), count]),
  };
}
