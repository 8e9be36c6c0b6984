import { invalid } from '../base/errors.ts';
import { checkChoice, checkInteger, checkKeys, checkQueue } from '../base/input/checks.ts';
import { LIMITS } from '../base/limits.ts';
import { type Duration, parseDuration } from '../base/time/duration.ts';
import { DEFAULT_BACKOFF, type EndState, type Policy } from '../model/policy.ts';

/** The options that a class sets and a call can override. */
export interface RunOptions {
  /** Workers can be told to serve only some queues. Default `'default'`. */
  queue?: string;
  /** How many failures end the operation. Default 10. */
  tries?: number;
  /** The wait before a retry. A duration is a fixed wait, and a list has each wait in turn. Default `{ initial: '1s', factor: 3, max: '1h' }`. */
  backoff?: Duration | readonly Duration[] | { initial?: Duration; factor?: number; max?: Duration };
  /** How long one attempt may take, or `'never'`. Default 1 hour. */
  timeout?: Duration;
  /** Higher runs first within a queue: a whole number within ±1,000. Default 0. */
  priority?: number;
  /** After a crash or shutdown mid-run. `'fail'` never starts such a run again. Default `'retry'`. */
  onInterrupt?: 'retry' | 'fail';
}

/** The options that only a class sets. */
export interface RetentionOptions {
  /**
   * How long an ended operation is kept, or `'forever'`. One duration applies to finished and canceled
   * ones. Default: those for 7 days, failed ones for ever.
   */
  keep?: Duration | Partial<Record<EndState, Duration>>;
}

export const RUN_OPTIONS = ['queue', 'tries', 'backoff', 'timeout', 'priority', 'onInterrupt'] as const;

/** Returns `base` itself when the options change nothing. `where` names the class or call, for errors. */
export function applyOptions(base: Policy, options: RunOptions & RetentionOptions, where: string): Policy {
  const { queue, tries, backoff, timeout, priority, onInterrupt, keep } = options;
  let policy = base;
  if (queue !== undefined) policy = { ...policy, queue: checkQueue(`queue in ${where}`, queue) };
  if (tries !== undefined) {
    const hint = 'Use tries: 1 to turn retries off.';
    policy = { ...policy, tries: checkInteger(`tries in ${where}`, tries, 1, Infinity, hint) };
  }
  if (backoff !== undefined) policy = { ...policy, backoff: parseBackoff(`backoff in ${where}`, backoff) };
  if (timeout !== undefined) policy = { ...policy, timeout: parseTimeout(`timeout in ${where}`, timeout) };
  if (priority !== undefined) {
    const checked = checkInteger(`priority in ${where}`, priority, -LIMITS.priority, LIMITS.priority);
    policy = { ...policy, priority: checked || 0 };
  }
  if (onInterrupt !== undefined) {
    policy = { ...policy, onInterrupt: checkChoice(`onInterrupt in ${where}`, onInterrupt, ['retry', 'fail']) };
  }
  if (keep !== undefined) policy = { ...policy, keep: parseKeep(`keep in ${where}`, keep) };
  return policy;
}

function parseBackoff(subject: string, value: NonNullable<RunOptions['backoff']>): Policy['backoff'] {
  if (typeof value !== 'object') return parseDuration(subject, value);
  if (isList(value)) {
    if (value.length === 0 || value.length > LIMITS.waitsInABackoff)
      throw invalid(
        subject,
        value,
        `must list from 1 to ${LIMITS.waitsInABackoff} waits, such as ['1m', '10m', '1h']. The last one repeats.`,
      );
    return Array.from(value, (wait) => parseDuration(`A wait of ${subject}`, wait));
  }
  checkKeys(subject, value, ['initial', 'factor', 'max']);
  const { factor = DEFAULT_BACKOFF.factor } = value;
  if (!Number.isFinite(factor) || factor < 1) throw invalid(`factor of ${subject}`, factor, 'must be 1 or more.');
  const initial = parseDuration(`initial of ${subject}`, value.initial ?? DEFAULT_BACKOFF.initial);
  const max = parseDuration(`max of ${subject}`, value.max ?? Math.max(initial, DEFAULT_BACKOFF.max));
  return { initial, factor, max };
}

function parseTimeout(subject: string, value: Duration): number | null {
  const timeout = parseEndless(subject, value, 'never');
  if (timeout === 0) throw invalid(subject, value, "must be more than 0. Use timeout: 'never' for none.");
  return timeout;
}

function parseKeep(subject: string, value: NonNullable<RetentionOptions['keep']>): Policy['keep'] {
  const byState = typeof value === 'object' ? value : { finished: value, canceled: value };
  checkKeys(subject, byState, ['finished', 'failed', 'canceled']);
  const given = Object.entries(byState).filter(([, keep]) => keep !== undefined);
  return Object.fromEntries(given.map(([state, keep]) => [state, parseEndless(subject, keep, 'forever')]));
}

function parseEndless(subject: string, value: Duration, endless: string): number | null {
  return value === Infinity || String(value).trim().toLowerCase() === endless ? null : parseDuration(subject, value);
}

function isList(value: unknown): value is readonly Duration[] {
  return Array.isArray(value);
}
