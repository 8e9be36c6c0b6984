/** Values as people type them, on a command line or in a form. */

import { isDeepStrictEqual } from 'node:util';
import { OperantError } from '../errors.ts';
import { describeThrown } from '../values/thrown.ts';

type Fields = Record<string, unknown>;

export function parseJson(subject: string, text: string): unknown {
  try {
    return JSON.parse(text.trim(), (_key, value: unknown) => {
      if (typeof value === 'number' && Number.isInteger(value) && !Number.isSafeInteger(value)) {
        throw new Error('it has a whole number too large to be read exactly, which must be written as a text');
      }
      return value;
    });
  } catch (error) {
    const message = `${subject} cannot be read as JSON: ${describeThrown(error).message}. It should look like '{"userId": 7}'.`;
    throw new OperantError('INVALID_ARGUMENT', message);
  }
}

/** A value is read as JSON if it can be, and is otherwise a text. Dots lead into objects. */
export function parseWhere(subject: string, text: string, earlier: Fields = {}): Fields {
  const [, path, value = ''] = /^\s*([^={]+?)\s*=(.*)$/s.exec(text) ?? [];
  if (path === undefined) return merge(subject, earlier, parseJson(subject, text)) as Fields;
  const isJson = /^\s*(-?(0|[1-9]\d*)(\.\d+)?|true|false|null|["[{].*)\s*$/s.test(value);
  const field = path
    .split('.')
    .reduceRight<unknown>((inner, key) => ({ [key]: inner }), isJson ? parseJson(subject, value) : value.trim());
  return merge(subject, earlier, field) as Fields;
}

function merge(subject: string, a: unknown, b: unknown): unknown {
  const isObject = (value: unknown): value is Record<string, unknown> => value?.constructor === Object;
  if (!isObject(a) || !isObject(b)) {
    if (a === undefined || isObject(a) || isDeepStrictEqual(a, b)) return b;
    throw new OperantError(
      'INVALID_ARGUMENT',
      `${subject} gives one field two values, but all its conditions must hold. Run the command once for each.`,
    );
  }
  return {
    ...a,
    ...Object.fromEntries(
      Object.entries(b).map(([key, value]) => [key, merge(subject, Object.hasOwn(a, key) ? a[key] : undefined, value)]),
    ),
  };
}
