import { invalid, OperantError, show } from '../base/errors.ts';
import { checkInteger, checkKeys, checkName } from '../base/input/checks.ts';
import { LIMITS } from '../base/limits.ts';
import type { Duration } from '../base/time/duration.ts';
import { parseDuration } from '../base/time/duration.ts';
import type { GroupLimit, Limit, Policy } from '../model/policy.ts';
import { NO_NUMBERS } from '../model/policy.ts';

export interface LimitNumbers {
  /** How many of a group may run at once, over all workers. */
  concurrency?: number;
  /** How many of a group may start within any span of that length. */
  rate?: { max: number; per: Duration };
}

export interface LimitOptions<Payload = never> extends LimitNumbers {
  /** Shares the limit with all classes that name it. */
  name?: string;
  /** Sorts the operations into groups, each with the whole limit to itself. Default: one group. */
  by?: (payload: Payload) => string | number;
  /** Runs the operations of a group one at a time, in the order in which they were scheduled, also through retries. */
  ordered?: boolean;
  /** With `ordered`: one that fails for good blocks its group until it is retried or canceled. Default: the next goes ahead. */
  blockOnFailure?: boolean;
}

export interface LimitClassOptions<Payload> {
  /** Limits how many run at once, or start in a span of time, over all workers. Of a list, all must allow a start. */
  limit?: LimitOptions<Payload> | readonly LimitOptions<Payload>[];
}

/** One limit of a class, checked. */
export interface ClassLimit {
  /** The one that it was given, or else one made from the name of its class. */
  readonly name: string;
  readonly isNamed: boolean;
  readonly by: ((payload: unknown) => unknown) | undefined;
  readonly numbers: Limit;
  readonly order: GroupLimit['order'];
}

/**
 * A class's only limit, or an ordered one, has a lane for each group. All other limits are _shared_: they only count, and
 * the operations that have the same ones have a lane in common. Gives the limits with the one that has the lanes first.
 */
export function defineLimits(
  label: string,
  policy: Policy,
  given: LimitClassOptions<unknown>['limit'],
): { policy: Policy; limits?: ClassLimit[] } {
  if (given === undefined) return { policy };
  const all = parseLimits(label, policy, given);
  const isOnly = ({ isNamed }: ClassLimit): boolean => all.length === 1 && !isNamed && !policy.batch;
  const own = all.find((one) => one.order || isOnly(one));
  const shared = all.filter((one) => one !== own);
  return {
    policy: {
      ...policy,
      limit: own
        ? { ...own.numbers, name: own.name === policy.name ? undefined : own.name, order: own.order }
        : NO_NUMBERS,
      shared: shared.length > 0 ? shared.map(({ name, numbers }) => ({ name, ...numbers })) : undefined,
    },
    limits: own ? [own, ...shared] : shared,
  };
}

function parseLimits(
  label: string,
  policy: Policy,
  given: NonNullable<LimitClassOptions<unknown>['limit']>,
): ClassLimit[] {
  const subject = `limit in ${label}`;
  const all: readonly LimitOptions<unknown>[] = Array.isArray(given) ? given : [given];
  if (all.length === 0 || all.length > LIMITS.limitsOfAClass)
    throw invalid(subject, given, `must list from 1 to ${LIMITS.limitsOfAClass} limits.`);
  const isOnlyUnnamed = all.filter((options) => options?.name === undefined).length === 1;
  const limits = all.map((options, index) =>
    parseLimit(subject, options, isOnlyUnnamed ? policy.name : `${policy.name} #${index + 1}`),
  );
  const ordered = limits.filter(({ order }) => order).length;
  if (new Set(limits.map(({ name }) => name)).size < limits.length)
    throw invalid(subject, given, 'two of its limits have the same name.');
  if (ordered > 1) throw invalid(subject, given, 'only one can be ordered. An operation can wait in one order only.');
  if (ordered > 0 && policy.batch)
    throw invalid(
      subject,
      given,
      'a batch cannot be ordered: a later item could finish while an earlier one is retried.',
    );
  return limits;
}

function parseLimit(subject: string, options: LimitOptions<unknown>, defaultName: string): ClassLimit {
  checkKeys(subject, options, ['by', 'concurrency', 'rate', 'name', 'ordered', 'blockOnFailure']);
  const { name, by, ordered = false, blockOnFailure = false } = options;
  if (by !== undefined && typeof by !== 'function')
    throw invalid(`by of ${subject}`, by, 'must be a function: (payload) => payload.tenant.');
  for (const [option, value] of Object.entries({ ordered, blockOnFailure }))
    if (typeof value !== 'boolean') throw invalid(`${option} of ${subject}`, value, 'must be true or false.');
  const numbers = parseNumbers(subject, options);
  if (ordered && (numbers.concurrency ?? 1) > 1)
    throw invalid(
      `concurrency of ${subject}`,
      numbers.concurrency,
      'an ordered group runs one operation at a time. For more at once, make more groups with by.',
    );
  if (blockOnFailure && !ordered)
    throw invalid(`blockOnFailure of ${subject}`, true, 'only an ordered group can be blocked. Add ordered: true.');
  return {
    name: name === undefined ? defaultName : checkName(`name of ${subject}`, name),
    isNamed: name !== undefined,
    by,
    numbers: ordered ? { ...numbers, concurrency: 1 } : numbers,
    order: ordered ? (blockOnFailure ? 'block' : 'go on') : undefined,
  };
}

export function parseNumbers(subject: string, { concurrency, rate }: LimitNumbers): Limit {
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

/** Refuses two classes that mean different things by one name. */
export function checkSameLimits(classes: readonly { label: string; limits?: readonly ClassLimit[] }[]): void {
  const first = new Map<string, { label: string; limit: ClassLimit }>();
  for (const { label, limits = [] } of classes) {
    for (const limit of limits) {
      const other = first.get(limit.name) ?? { label, limit };
      first.set(limit.name, other);
      const [own, others] = [describe(limit), describe(other.limit)];
      if (own === others) continue;
      const message = `${other.label} and ${label} define the limit ${show(limit.name)} differently: ${others} and ${own}. Define it once, in a constant that both use.`;
      throw new OperantError('INVALID_CLASS', message);
    }
  }
}

function describe({ isNamed, by, numbers: { concurrency, rate }, order }: ClassLimit): string {
  const parts = [
    !isNamed && 'no name',
    by && 'by',
    concurrency && `concurrency: ${concurrency}`,
    rate && `rate: ${rate.max} in ${rate.per} ms`,
    order && 'ordered',
    order === 'block' && 'blockOnFailure',
  ];
  return `{ ${parts.filter(Boolean).join(', ')} }`;
}
