import { checkChoice, checkInteger, checkKeys } from '../../base/input/checks.ts';
import { type Duration, parseDuration } from '../../base/time/duration.ts';
import { parseWhen, timeOf, type When } from '../../base/time/when.ts';
import type { Connections } from '../../commit/connections.ts';

const STATES = ['scheduled', 'held', 'finished', 'failed', 'canceled'] as const;

export interface HistogramOptions {
  state: (typeof STATES)[number];
  from: When;
  /** The width of a bucket. */
  step: Duration;
  /** At most 200. */
  buckets: number;
}

export async function histogram(connections: Connections, options: HistogramOptions): Promise<number[]> {
  checkKeys('histogram()', options, ['state', 'from', 'step', 'buckets']);
  const [state, step] = [checkChoice('state', options.state, STATES), parseDuration('step', options.step)];
  checkInteger('step, in milliseconds,', step, 1, Infinity);
  const length = checkInteger('buckets', options.buckets, 1, 200) + 1;
  const { clock, driver } = await connections.store();
  const from = timeOf(parseWhen('from', options.from), clock.now());
  return driver.reader.histogram(
    state,
    Array.from({ length }, (_, index) => from + index * step),
  );
}
