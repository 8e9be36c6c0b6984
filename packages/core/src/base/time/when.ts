import { types } from 'node:util';
import { invalid } from '../errors.ts';
import { isBareNumber, parseDuration, readDuration } from './duration.ts';

/** A Date, an ISO time with an offset, or a delay: `'90s'`, `'in 1 week'`. */
export type When = Date | string;

/** A `When`, checked. A delay becomes a time only against the store's clock. */
export type Moment = { readonly at: number } | { readonly delay: number };

export const NOW: Moment = { delay: 0 };

const ISO = /^(\d{4}-\d\d-\d\d)(?:(?:T|\s+)(\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?$/;
const LATEST = Date.UTC(9999, 11, 31, 23, 59, 59, 999);

export function parseWhen(subject: string, value: unknown): Moment {
  if (types.isDate(value)) return checkTime(subject, value, value.getTime());
  if (typeof value === 'number' || (typeof value === 'string' && isBareNumber(value))) {
    const rule = "a bare number is ambiguous: it could be a delay or a timestamp. Pass a Date, or add a unit: '90s'.";
    throw invalid(subject, value, rule);
  }
  if (typeof value === 'string') {
    const text = value.trim().toUpperCase();
    if (text === 'NOW') return NOW;
    const delay = readDuration(subject, value);
    if (delay !== undefined) return { delay };
    const iso = ISO.exec(text);
    if (iso) return checkTime(subject, value, readIso(subject, value, iso));
  }
  const rule =
    "must be an ISO time with an offset ('2030-05-01T09:00:00Z'), a delay ('in 1 week') or, in code, a Date.";
  throw invalid(subject, value, rule);
}

/** For a value that may be a duration, in milliseconds too, or a time. */
export function parseDurationOrWhen(subject: string, value: unknown): Moment {
  return typeof value === 'number' ? { delay: parseDuration(subject, value) } : parseWhen(subject, value);
}

/** For the ends of a range, which can also be such as '2h ago'. */
export function parseBound(subject: string, value: unknown, now: number): number {
  const ago = typeof value === 'string' ? /^(.*)\sago\s*$/i.exec(value)?.[1] : undefined;
  return ago === undefined ? timeOf(parseWhen(subject, value), now) : now - parseDuration(subject, ago);
}

export function timeOf(moment: Moment, now: number): number {
  return 'at' in moment ? moment.at : now + moment.delay;
}

function readIso(subject: string, value: string, [, day, time = '00:00', zone]: RegExpExecArray): number {
  if (zone === undefined) {
    const rule = `has no offset, so it is ambiguous: it differs by time zone. Write '${day}T${time}Z' or '${day}T${time}+02:00'.`;
    throw invalid(subject, value, rule);
  }
  // Date.parse rolls 30 February over into March.
  if (new Date(`${day}T00:00Z`).toJSON()?.slice(0, 10) !== day) return Number.NaN;
  const offset = /^[+-]/.test(zone) ? `${zone.slice(0, 3)}:${zone.length > 3 ? zone.slice(-2) : '00'}` : 'Z';
  return Date.parse(`${day}T${time.replace(',', '.')}${offset}`);
}

function checkTime(subject: string, value: unknown, at: number): Moment {
  if (at >= 0 && at <= LATEST) return { at };
  throw invalid(subject, value, 'must be a time that exists, in the years 1970 to 9999.');
}
