/** Decides which tallies answer a question, with no I/O. */

import { OperantError } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { formatDuration } from '../../base/time/duration.ts';
import { COARSEST, startOfPeriod, TIERS, type Tier } from './entries.ts';

/** The tallies of one tier, from a time up to but not including another. */
export interface Span {
  readonly tier: Tier;
  readonly from: number;
  readonly to: number;
}

export interface Range {
  readonly from: number;
  readonly to: number;
  readonly step: number | undefined;
  /** Together they cover the range once, with as few tallies as can. */
  readonly spans: readonly Span[];
}

/** Widens the range, and the step, to whole periods of the finest tier that still reaches back to `from`. */
export function planRange(asked: { from: number; to: number; step: number | undefined }, now: number): Range {
  const finest = TIERS.find(({ keptFor }) => now - asked.from <= keptFor) ?? COARSEST;
  const roundUp = (ms: number): number => Math.ceil(ms / finest.step) * finest.step;
  const from = startOfPeriod(Math.max(asked.from, now - finest.keptFor), finest.step);
  const to = Math.max(from, roundUp(asked.to < now ? asked.to : now + 1));
  const step = asked.step && roundUp(asked.step);
  if (step && (to - from) / step > LIMITS.pointsInASeries) {
    const message = `A step of ${formatDuration(step)} makes more than ${LIMITS.pointsInASeries} points. Take a longer step, or a shorter range.`;
    throw new OperantError('LIMIT_EXCEEDED', message);
  }
  // A tally must lie within one point of the series.
  const fits = (tier: Tier): boolean => !step || (step % tier.step === 0 && from % tier.step === 0);
  return { from, to, step, spans: cover(from, to, TIERS.slice(TIERS.indexOf(finest)).filter(fits)) };
}

function cover(from: number, to: number, tiers: readonly Tier[]): Span[] {
  const [tier, finer] = [tiers.at(-1), tiers.slice(0, -1)];
  if (!tier || from >= to) return [];
  const [first, end] = [Math.ceil(from / tier.step) * tier.step, startOfPeriod(to, tier.step)];
  if (first >= end) return cover(from, to, finer);
  return [...cover(from, first, finer), { tier, from: first, to: end }, ...cover(end, to, finer)];
}
