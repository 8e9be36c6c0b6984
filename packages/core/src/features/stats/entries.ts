/** How statistics are stored. The kinds, the tiers and the form of a tally are part of the stored formats. */

import { DAY, HOUR, MINUTE, SECOND } from '../../base/time/duration.ts';

/** What happened to one class in one queue, in the period that begins `at`. The times are texts of `Sketch`. */
export type Tally = readonly [
  at: number,
  queue: string,
  name: string,
  finished: number,
  failed: number,
  errors: number,
  run: string,
  wait: string,
];

/** The kind of a timer whose data is a list of tallies of the finest tier, from one process. */
export const REPORT = 'stats report';

export interface Tier {
  /** The kind of its entries. Each holds a tally, and has that tally's time. */
  readonly kind: string;
  readonly step: number;
  readonly keptFor: number;
}

const tier = (step: number, keptFor: number): Tier => ({ kind: `stats ${step / SECOND}`, step, keptFor });

export const FINEST: Tier = tier(10 * SECOND, 30 * MINUTE);
export const COARSEST: Tier = tier(6 * HOUR, 31 * DAY);

/** Each step is a multiple of the one before. A class that is always busy has 964 tallies in each of its queues. */
export const TIERS: readonly Tier[] = [
  FINEST,
  tier(MINUTE, 3 * HOUR),
  tier(10 * MINUTE, 2 * DAY),
  tier(HOUR, 8 * DAY),
  COARSEST,
];

export function startOfPeriod(time: number, step: number): number {
  return Math.floor(time / step) * step;
}

export function keyOfTally(at: number, queue: string, name: string): string {
  return `${at} ${queue} ${name}`;
}

export function inTimeOrder(tallies: readonly Tally[]): Tally[] {
  return tallies.toSorted(([a], [b]) => a - b);
}
