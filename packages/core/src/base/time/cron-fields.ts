import { CronExpressionParser } from 'cron-parser';

export interface Field {
  readonly name: string;
  readonly min: number;
  readonly max: number;
  /** The names of its values, from `min` on. */
  readonly words?: readonly string[];
  readonly hint: string;
}

const MONTHS = 'january february march april may june july august september october november december'.split(' ');
export const WEEKDAYS: readonly string[] = 'sunday monday tuesday wednesday thursday friday saturday'.split(' ');

export const FIELDS: readonly Field[] = [
  { name: 'second', min: 0, max: 59, hint: '0 to 59' },
  { name: 'minute', min: 0, max: 59, hint: '0 to 59' },
  { name: 'hour', min: 0, max: 23, hint: '0 to 23' },
  { name: 'day of the month', min: 1, max: 31, hint: '1 to 31, or L for the last' },
  { name: 'month', min: 1, max: 12, words: MONTHS, hint: '1 to 12, or jan to dec' },
  { name: 'day of the week', min: 0, max: 6, words: WEEKDAYS, hint: '0 to 7, or sun to sat' },
];

/** Whether the parser takes this text in that field. */
export function isValid(text: string, field: Field): boolean {
  try {
    CronExpressionParser.parse(FIELDS.map((other) => (other === field ? text : '*')).join(' '));
    return true;
  } catch {
    return false;
  }
}

/**
 * Writes as a plain list what the parser refuses although its meaning is plain: a value that is named twice, a range
 * that wraps around, or a name that is spelt out. Gives undefined for anything else.
 */
export function asPlainList(text: string, field: Field): string | undefined {
  const { min, max, words } = field;
  const size = max - min + 1;
  const numberOf = (word: string): number => {
    if (/^\d+$/.test(word)) return words === WEEKDAYS && word === '7' ? 0 : Number(word);
    const index = word.length < 3 ? -1 : (words?.findIndex((name) => name.startsWith(word)) ?? -1);
    return index < 0 ? Number.NaN : min + index;
  };
  const values = new Set<number>();
  for (const item of text.toLowerCase().split(',')) {
    const [, from = '', to, step] = /^(\w+|\*)(?:-(\w+))?(?:\/([1-9]\d*))?$/.exec(item) ?? [];
    const first = from === '*' ? min : numberOf(from);
    const last = to === undefined ? (step || from === '*' ? max : first) : numberOf(to);
    if (![first, last].every((value) => value >= min && value <= max)) return undefined;
    const length = `${from}-${to}` === '0-7' ? size - 1 : (last - first + size) % size;
    for (let at = 0; at <= length; at += Number(step ?? 1)) values.add(min + ((first - min + at) % size));
  }
  return [...values].sort((a, b) => a - b).join(',');
}
