/** Tells whether a class has got slow, with no I/O. Its runs are judged a sample at a time, against the samples that were not slow. */

import { DAY } from '../../base/time/duration.ts';
import type { Tally } from './entries.ts';
import { Sketch } from './sketch.ts';

/** The kind of the entry of a class. Its time is that of the class's latest tally. */
export const PACE = 'stats pace';

/** The times of runs are texts of `Sketch`. */
export interface Pace {
  /** The runs that are not yet enough to judge. */
  readonly sample: string;
  /** The usual runs since `since`, and those of the day before that. */
  readonly usual: readonly [string, string];
  readonly since: number;
  readonly slow?: Slowdown | undefined;
}

export interface Slowdown {
  readonly since: number;
  /** The percentile that was compared, and its times in milliseconds. */
  readonly of: 'p50' | 'p95';
  readonly before: number;
  readonly now: number;
}

const LEAST_RUNS = 10;
/** The p95 of fewer runs is too much a matter of chance, so their median is compared. */
const RUNS_FOR_P95 = 100;
const LEAST_FACTOR = 2;
/** A smaller rise is noise, however large its factor. */
const LEAST_RISE_MS = 100;
/** After this long, slow is what is usual. */
const SLOW_FOR = 7 * DAY;

export function withTally(pace: Pace | undefined, [at, , , , , , run]: Tally): Pace {
  const { usual = ['', ''], since = at, slow: earlier } = pace ?? {};
  const sample = merged(pace?.sample ?? '', run);
  if (sample.count < LEAST_RUNS) return { sample: `${sample}`, usual, since, slow: earlier };
  const slow = slowdownOf(sample, merged(...usual), earlier?.since ?? at);
  if (slow && at - slow.since < SLOW_FOR) return { sample: '', usual, since, slow };
  if (slow || at - since > DAY) return { sample: '', usual: [`${sample}`, slow ? '' : usual[0]], since: at };
  return { sample: '', usual: [`${merged(usual[0], `${sample}`)}`, usual[1]], since };
}

function slowdownOf(sample: Sketch, usual: Sketch, since: number): Slowdown | undefined {
  const of = Math.min(sample.count, usual.count) < RUNS_FOR_P95 ? 'p50' : 'p95';
  const [before, now] = [usual.percentiles()[of], sample.percentiles()[of]];
  if (before === null || now === null) return undefined;
  return now >= before * LEAST_FACTOR && now - before >= LEAST_RISE_MS ? { since, of, before, now } : undefined;
}

function merged(...texts: readonly string[]): Sketch {
  const sketch = new Sketch();
  for (const text of texts) sketch.merge(text);
  return sketch;
}
