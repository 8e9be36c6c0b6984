import { invalid } from '../errors.ts';

/** Milliseconds, or a text with units: `'90s'`, `'1h 30m'`, `'2 weeks'`. */
export type Duration = number | string;

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;
const YEAR = 365 * DAY;
const LONGEST = 1000 * YEAR;

const SPELLINGS: [number, string][] = [
  [1, 'ms msec msecs millisecond milliseconds'],
  [SECOND, 's sec secs second seconds'],
  [MINUTE, 'm min mins minute minutes'],
  [HOUR, 'h hr hrs hour hours'],
  [DAY, 'd day days'],
  [7 * DAY, 'w wk wks week weeks'],
  [30 * DAY, 'mo month months'],
  [YEAR, 'y yr yrs year years'],
];
const UNITS = new Map(SPELLINGS.flatMap(([ms, words]) => words.split(' ').map((word) => [word, ms])));
const TERM = /(\d+(?:\.\d+)?|\.\d+|an?(?=\s))\s*([a-z]+)(?:,?\s*and\s+|,\s+|\s*)/gy;

/** Reads all of the text or none of it: "1 dya 2h" must not pass as two hours. */
export function readDuration(subject: string, text: string): number | undefined {
  if (/^\s*([iI][nN]\s+)?[\d.]+\s*M\s*$/.test(text)) throw invalid(subject, text, 'M is ambiguous. Write min or mo.');
  const words = text
    .trim()
    .toLowerCase()
    .replace(/^in\s+/, '');
  let total = 0;
  let read = 0;
  for (const [term, amount = '', unit = ''] of words.matchAll(TERM)) {
    total += (amount.startsWith('a') ? 1 : Number(amount)) * (UNITS.get(unit) ?? Number.NaN);
    read += term.length;
  }
  return read > 0 && read === words.length && total <= LONGEST ? Math.round(total) : undefined;
}

export function isBareNumber(text: string): boolean {
  return /^\s*[+-]?\d+(\.\d+)?\s*$/.test(text);
}

export function parseDuration(subject: string, value: unknown): number {
  if (typeof value === 'number') {
    if (value >= 0 && value <= LONGEST) return Math.ceil(value);
    throw invalid(subject, value, 'must be from 0 to 1,000 years, in milliseconds.');
  }
  if (typeof value === 'string' && isBareNumber(value)) {
    throw invalid(subject, value, `has no unit. Write ${value.trim()}s, ${value.trim()}m or ${value.trim()}ms.`);
  }
  const duration = typeof value === 'string' ? readDuration(subject, value) : undefined;
  if (duration !== undefined) return duration;
  throw invalid(subject, value, "must be a duration, such as '90s', '1h 30m' or '2 weeks'.");
}

/** The two largest units: `1h 30m`. */
export function formatDuration(ms: number): string {
  if (ms < SECOND) return `${ms < 10 ? Number(ms.toFixed(1)) : Math.round(ms)}ms`;
  if (ms < MINUTE) return `${Number((ms / SECOND).toFixed(1))}s`;
  const pair = (size: number, unit: string, subSize: number, subUnit: string): string => {
    const rest = Math.floor((ms % size) / subSize);
    return `${Math.floor(ms / size)}${unit}${rest > 0 ? ` ${rest}${subUnit}` : ''}`;
  };
  if (ms < HOUR) return pair(MINUTE, 'm', SECOND, 's');
  return ms < DAY ? pair(HOUR, 'h', MINUTE, 'm') : pair(DAY, 'd', HOUR, 'h');
}
