import { OperantError } from '../../base/errors.ts';
import { checkKeys } from '../../base/input/checks.ts';
import { isPlainObject } from '../../base/values/codec.ts';
import { FILTER_KEYS, type Filter } from '../inspection/filter.ts';

/** A variable that happens to be undefined or empty must not make a bulk action apply to more than was meant. */
export function checkBulkFilter(subject: string, filter: Filter): void {
  checkKeys(subject, filter, FILTER_KEYS);
  const refuse = (problem: string): OperantError =>
    new OperantError('INVALID_ARGUMENT', `The filter of ${subject} ${problem}`);
  const advice = 'To act on all operations, name their states.';
  if (Object.keys(filter).length === 0) throw refuse(`is empty. ${advice}`);
  const blank = findBlank({ ...filter }, [], new Set());
  if (blank) throw refuse(`has ${blank}. Give it a value, or leave it out if it is not meant to narrow the filter.`);
  if (filter.error === '') throw refuse("has error: '', which every error matches. Give it a text, or leave it out.");
}

/** Names the first `undefined` or `{}`. An object with only undefined members becomes `{}` on its way through JSON. */
function findBlank(value: unknown, path: string[], seen: Set<unknown>): string | undefined {
  if (value === undefined) return `${path.join('.')}: undefined`;
  if (seen.has(value) || !(isPlainObject(value) || Array.isArray(value))) return undefined;
  seen.add(value);
  const members = Object.entries(value);
  if (members.length === 0 && !Array.isArray(value)) return `${path.join('.')}: {}`;
  for (const [key, member] of members) {
    const blank = findBlank(member, [...path, key], seen);
    if (blank) return blank;
  }
  return undefined;
}
