import { invalid } from '../../base/errors.ts';
import { checkInteger, checkKeys } from '../../base/input/checks.ts';
import { type Duration, parseDuration } from '../../base/time/duration.ts';
import type { Limit } from '../../model/policy.ts';

export interface LimitOptions<Payload = never> {
  /** Sorts the operations into groups, each with the whole limit to itself. Default: one group. */
  by?: (payload: Payload) => string | number;
  /** How many of a group may run at once, over all workers. */
  concurrency?: number;
  /** How many of a group may start within any span of that length. */
  rate?: { max: number; per: Duration };
}

export interface LimitClassOptions<Payload> {
  /** Limits how many run at once, or start in a span of time, over all workers. */
  limit?: LimitOptions<Payload>;
}

export function parseLimit(subject: string, options: LimitOptions): Limit {
  checkKeys(subject, options, ['by', 'concurrency', 'rate']);
  const { by, concurrency, rate } = options;
  if (by !== undefined && typeof by !== 'function')
    throw invalid(`by of ${subject}`, by, 'must be a function: (payload) => payload.tenant.');
  if (rate !== undefined) checkKeys(`rate of ${subject}`, rate, ['max', 'per']);
  return {
    concurrency: concurrency === undefined ? null : checkInteger(`concurrency of ${subject}`, concurrency, 1, Infinity),
    rate: !rate
      ? null
      : {
          max: checkInteger(`rate.max of ${subject}`, rate.max, 1, Infinity),
          per: checkInteger(
            `rate.per of ${subject}, in milliseconds,`,
            parseDuration(`rate.per of ${subject}`, rate.per),
            1,
            Infinity,
          ),
        },
  };
}
