import { invalid } from '../../base/errors.ts';
import { checkKeys } from '../../base/input/checks.ts';
import type { Duration } from '../../base/time/duration.ts';
import type { When } from '../../base/time/when.ts';
import { checkTimezone } from '../../base/time/zones.ts';
import { isPlainObject } from '../../base/values/codec.ts';
import type { Policy, Window } from '../../model/policy.ts';

export interface WindowOptions {
  /** A time of day, such as `'22:00'`. Default: midnight. */
  from?: string;
  /** One that is earlier than `from` is on the next day. Default: midnight. */
  to?: string;
  /** The days on which it opens, such as `'mon-fri'` or `['sat', 'sun']`. Default: all. */
  days?: string | readonly string[];
  /** Default: the `timezone` that stands beside the window, or else UTC. */
  timezone?: string;
}

export interface WindowClassOptions {
  /** The hours and weekdays in which a run may start. Default: always. */
  window?: WindowOptions;
  /** Cancels an operation that has not started this long after it fell due. */
  expires?: Duration;
}

export interface WindowCallOptions extends Pick<WindowClassOptions, 'window'> {
  /** Cancels the operation if it has not started by this time, or this long after it fell due. */
  expires?: Duration | When;
}

export const DAY_MINUTES = 24 * 60;
const DAYS = ['sunday', 'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday'];

/** Returns `policy` itself if the options have no window. `where` names the class or call, for errors. */
export function withWindow(policy: Policy, { window }: { window?: WindowOptions }, where: string): Policy {
  return window === undefined ? policy : { ...policy, window: parseWindow(`window in ${where}`, window) };
}

/** Gives null for a window that is always open. */
export function parseWindow(subject: string, options: WindowOptions): Window | null {
  checkKeys(subject, options, ['from', 'to', 'days', 'timezone']);
  const [from, to] = [parseTime(`from of ${subject}`, options.from), parseTime(`to of ${subject}`, options.to)];
  if (from === to && from !== 0)
    throw invalid(`to of ${subject}`, options.to, 'must differ from from. Leave both out for whole days.');
  const days = options.days === undefined ? [...DAYS.keys()] : parseDays(`days of ${subject}`, options.days);
  const timezone = checkTimezone(options.timezone ?? 'UTC');
  return from === to && days.length === DAYS.length ? null : { from, to, days, timezone };
}

/** A `timezone` beside a window is the window's too, unless that has its own. */
export function withZone<Options extends { window?: WindowOptions }>(
  options: Options,
  timezone: string | undefined,
): Options {
  return timezone !== undefined && isPlainObject(options.window)
    ? { ...options, window: { timezone, ...options.window } }
    : options;
}

function parseTime(subject: string, value: unknown = '00:00'): number {
  const [, hours, minutes, half] = /^\s*(\d\d?)(?:[:.]([0-5]\d)(?::00)?)?\s*([ap]m)?\s*$/i.exec(String(value)) ?? [];
  const hour = half ? (Number(hours) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hours);
  const time = hour * 60 + Number(minutes ?? 0);
  if ((minutes ?? half) && time <= DAY_MINUTES && (!half || Number(hours) <= 12)) return time % DAY_MINUTES;
  throw invalid(subject, value, "must be a time of day, such as '22:00' or '6am'.");
}

function parseDays(subject: string, value: unknown): number[] {
  const dayOf = (word: string): number => {
    const start = word.trim().toLowerCase();
    const day = start.length < 2 ? -1 : DAYS.findIndex((name) => name.startsWith(start));
    if (day < 0) throw invalid(subject, value, "must name weekdays, such as 'mon-fri' or ['sat', 'sun'].");
    return day;
  };
  const days = new Set<number>();
  for (const span of String(value).split(',')) {
    const [first = 0, last = first] = span.split(/[-–]/, 2).map(dayOf);
    for (let day = first; days.add(day) && day !== last; ) day = (day + 1) % DAYS.length;
  }
  return [...days].sort();
}
