/**
 * A schema parses the payload afresh for each attempt, so a default such as `randomUUID()` would differ each time. The
 * defaults that it gave when the operation was scheduled are therefore stored, and are put into the input of every later parse.
 * What a transform makes differently each time has no place in the input, and is put into the output instead.
 */

import { isDeepStrictEqual, types } from 'node:util';
import { andThen, type Eventual } from '../base/async/eventual.ts';
import { performance } from '../base/async/node-timers.ts';
import { LIMITS } from '../base/limits.ts';
import { isPlainObject } from '../base/values/codec.ts';
import type { Trial } from './ignored-keys/ignored-keys.ts';
import { copyOfInput, type Members } from './ignored-keys/rebuild.ts';
import { WatchedInput } from './ignored-keys/watch-reads.ts';

type Path = readonly string[];

/** A value that the output has where the input has none, or that differs between two parses of one input. */
export type Default = readonly [path: Path, value: unknown, isOfTransform?: true];

/** The schemas that have given the same output twice, at different times. */
const steadySchemas = new WeakSet<object>();

/** `output` is what `schema` made of `input`. */
export function findDefaults(schema: object, input: unknown, output: unknown, trial: Trial): Eventual<Default[]> {
  const differences = differencesOf(input, output);
  if (differences.length === 0) return [];
  // Otherwise a transform that reads the clock would be noticed only now and then.
  if (!steadySchemas.has(schema)) for (const began = performance.now(); performance.now() - began < 1; );
  const steady = (defaults: Default[]): Default[] => {
    steadySchemas.add(schema);
    return defaults;
  };
  const withNone = (): Eventual<Default[]> =>
    andThen(trial(copyOfInput(input)), (again) => {
      const varying = again ? varyingValues(output, again.value) : [];
      return varying.length > 0 ? varying : steady([]);
    });

  const added = differences.filter(({ from }) => from === undefined).map(({ path, to }): Default => [path, to]);
  if (added.length === 0) return withNone();
  const filled = withDefaults(copyOfInput(input), added);
  const watched = new WatchedInput(filled);
  return andThen(trial(watched.value), (again) => {
    if (!again || varyingValues(output, again.value).length > 0) return withNone();
    // A key that the schema does not read was made by a transform, which will make it again.
    const isRead = ([path]: Default): boolean =>
      path.length === 0 || watched.readingOf({ holder: holderOf(filled, path), key: path.at(-1) ?? '' }) !== 'unread';
    return steady(added.filter(isRead));
  });
}

/** Changes the input or output, and gives it. A newer schema may have no place for a value any more. */
export function withDefaults(root: unknown, defaults: readonly Default[]): unknown {
  for (const [path, value] of defaults) {
    const [key, holder] = [path.at(-1), holderOf(root, path)];
    if (key === undefined) return value;
    if (typeof holder === 'object' && holder !== null)
      Reflect.defineProperty(holder, key, { value, enumerable: true, writable: true, configurable: true });
  }
  return root;
}

function holderOf(root: unknown, path: Path): Members {
  return path.slice(0, -1).reduce((holder, key) => holder?.[key] as Members, root as Members);
}

/** A function, or an instance with private state, is no data, and a transform may well make a new one each time. */
function varyingValues(first: unknown, second: unknown): Default[] {
  const isData = (value: unknown): boolean =>
    typeof value === 'object'
      ? value === null ||
        Array.isArray(value) ||
        types.isMap(value) ||
        types.isSet(value) ||
        types.isDate(value) ||
        ArrayBuffer.isView(value)
      : typeof value !== 'function';
  return differencesOf(second, first).flatMap(({ path, to }): Default[] => (isData(to) ? [[path, to, true]] : []));
}

interface Difference {
  readonly path: Path;
  readonly from: unknown;
  readonly to: unknown;
}

function haveSameShape(a: unknown, b: unknown): boolean {
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length;
  if (isPlainObject(a) && isPlainObject(b)) return true;
  const isInstance = (value: unknown): value is object => Object.prototype.toString.call(value) === '[object Object]';
  return isInstance(a) && isInstance(b) && Object.getPrototypeOf(a) === Object.getPrototypeOf(b);
}

/** Goes through the objects of one class, and the arrays of one length, that both have. What `after` lacks is no difference. */
function differencesOf(before: unknown, after: unknown): Difference[] {
  const differences: Difference[] = [];
  const path: string[] = [];
  const seen = new Set<unknown>();
  const visit = (from: unknown, to: unknown): void => {
    if (Object.is(from, to) || to === undefined || seen.has(to) || path.length > LIMITS.depth) return;
    if (!haveSameShape(from, to)) {
      if (!isDeepStrictEqual(from, to)) differences.push({ path: [...path], from, to });
      return;
    }
    seen.add(to);
    for (const key of Object.keys(to as Members)) {
      path.push(key);
      visit((from as Members)[key], (to as Members)[key]);
      path.pop();
    }
  };
  visit(before, after);
  return differences;
}
