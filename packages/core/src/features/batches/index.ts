import { invalid } from '../../base/errors.ts';
import { checkInteger, checkKeys, checkText } from '../../base/input/checks.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Duration } from '../../base/time/duration.ts';
import { parseDuration, SECOND } from '../../base/time/duration.ts';
import type { BatchRule } from '../../model/policy.ts';
import type { Draft } from '../../model/transitions.ts';
import type { ClassSettings } from '../../ports/feature.ts';
import type { Feature } from '../feature.ts';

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

interface BatchedClass extends ClassSettings {
  readonly batchOf?: (payload: unknown) => unknown;
}

/**
 * Batches: many operations go to one call of `run()`, and each keeps its own row. This feature only takes the option. The
 * Operator sends the batches that are full among what it finds due, and the other items gather on a waitlist of the limits feature.
 */
export const batches: Feature = {
  classOptions: ['batch'],

  define(settings, { batch, cron }: BatchClassOptions<unknown> & { cron?: unknown }): BatchedClass {
    if (batch === undefined) return settings;
    const subject = `batch in ${settings.label}`;
    checkKeys(subject, batch, ['size', 'wait', 'by']);
    const { size, wait = SECOND, by } = batch;
    if (by !== undefined && typeof by !== 'function')
      throw invalid(`by of ${subject}`, by, 'must be a function: (payload) => payload.userId.');
    if (cron !== undefined)
      throw invalid(
        `cron in ${settings.label}`,
        cron,
        'a schedule makes one operation at a time, so there is nothing to batch. Use wait in batch.',
      );
    const rule: BatchRule = {
      isGrouped: by && true,
      size: checkInteger(`size of ${subject}`, size, 1, LIMITS.batchSize),
      wait: parseDuration(`wait of ${subject}`, wait),
    };
    return { ...settings, policy: { ...settings.policy, batch: rule }, batchOf: by };
  },

  prepare(draft, _options, { batchOf, label }: BatchedClass, payload): Draft {
    if (!batchOf) return draft;
    const batch = checkText(`The group that the batch of ${label} made from its payload`, batchOf(payload));
    return { ...draft, features: { ...draft.features, batch } };
  },
};
