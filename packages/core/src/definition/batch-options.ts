import { invalid } from '../base/errors.ts';
import { checkInteger, checkKeys } from '../base/input/checks.ts';
import { LIMITS } from '../base/limits.ts';
import type { Duration } from '../base/time/duration.ts';
import { parseDuration, SECOND } from '../base/time/duration.ts';
import type { BatchRule } from '../model/policy.ts';

export interface BatchOptions<Payload = never> {
  /** A batch starts when this many items of one group are due. */
  size: number;
  /** It also starts when its oldest item has been due for this long. Default 1 s. */
  wait?: Duration;
  /** Sorts the items into groups, and a batch has those of one. Default: one group. */
  by?: (payload: Payload) => string | number;
}

export interface BatchClassOptions<Payload> {
  /** For a subclass of `BatchOperation`: how its operations are gathered into one call of `run()`. */
  batch?: BatchOptions<Payload>;
}

export function defineBatch(
  label: string,
  { batch, cron }: BatchClassOptions<unknown> & { cron?: unknown },
): BatchRule | undefined {
  if (batch === undefined) return undefined;
  const subject = `batch in ${label}`;
  checkKeys(subject, batch, ['size', 'wait', 'by']);
  const { size, wait = SECOND, by } = batch;
  if (by !== undefined && typeof by !== 'function')
    throw invalid(`by of ${subject}`, by, 'must be a function: (payload) => payload.userId.');
  if (cron !== undefined)
    throw invalid(
      `cron in ${label}`,
      cron,
      'a schedule makes one operation at a time, so there is nothing to batch. Use wait in batch.',
    );
  return {
    isGrouped: by && true,
    size: checkInteger(`size of ${subject}`, size, 1, LIMITS.batchSize),
    wait: parseDuration(`wait of ${subject}`, wait),
  };
}
