import { OperantError } from '../errors.ts';
import { checkKeys } from '../input/checks.ts';
import { FILTER_KEYS, type Filter } from '../inspection/filter.ts';
import { isPlainObject } from '../values/codec.ts';

/** A variable that happens to be undefined or empty must not make a bulk action apply to more than was meant. */
export function checkBulkFilter(subject: string, filter: Filter): void {
  checkKeys(subject, filter, FILTER_KEYS);
  const refuse = (problem: string): OperantError =>
    new OperantError('INVALID_ARGUMENT', `The filter of ${subject} ${problem}`);
  const path = pathToUndefined({ ...filter }, new Set());
  if (path)
    throw refuse(
      `has ${path.join('.')}: undefined. Give it a value or leave it out. To act on all operations, name their states.`,
    );
  if (filter.error === '') throw refuse("has error: '', which every error matches. Give it a text, or leave it out.");
  const { where = {}, ...others } = filter;
  if (Object.keys({ ...others, ...where }).length === 0)
    throw refuse('is empty. To act on all operations, name their states.');
}

function pathToUndefined(value: unknown, seen: Set<unknown>): string[] | undefined {
  if (value === undefined) return [];
  if (seen.has(value) || !(isPlainObject(value) || Array.isArray(value))) return undefined;
  seen.add(value);
  for (const [key, member] of Object.entries(value)) {
    const path = pathToUndefined(member, seen);
    if (path) return [key, ...path];
  }
  return undefined;
}
