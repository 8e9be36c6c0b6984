import { types } from 'node:util';
import { LIMITS } from '../../base/limits.ts';
import { isPlainObject } from '../../base/values/codec.ts';

export type Members = Record<string, unknown>;

/** One key of one plain object within an input. */
export interface InputKey {
  readonly holder: object;
  readonly key: string;
}

/**
 * A deep copy of an input. `finish` gets each plain object with its copy, and gives what is to stand in its place.
 * An object's copy is noted before its members are copied, so that a cycle through it closes.
 */
export function rebuild(input: unknown, finish: (original: object, copy: Members) => object): unknown {
  const copies = new Map<unknown, unknown>();
  const copy = (value: unknown, depth: number): unknown => {
    if (typeof value !== 'object' || depth > LIMITS.depth) return value;
    if (copies.has(value)) return copies.get(value);
    const inner = (member: unknown): unknown => copy(member, depth + 1);
    copies.set(value, value);
    if (isPlainObject(value)) {
      const fields = { ...value };
      copies.set(value, finish(value, fields));
      for (const key of Object.keys(fields)) fields[key] = inner(fields[key]);
    }
    // A list this long is refused later, and a hollow one would take minutes to go through.
    else if (Array.isArray(value) && value.length <= LIMITS.payloadBytes) copies.set(value, value.map(inner));
    else if (types.isSet(value)) copies.set(value, new Set([...value].map(inner)));
    else if (types.isMap(value)) copies.set(value, new Map([...value].map(([key, member]) => [key, inner(member)])));
    return copies.get(value);
  };
  return copy(input, 0);
}

/** Most inputs have no nested object, and take the short way. */
export function copyOfInput(input: unknown): unknown {
  if (!isPlainObject(input)) return typeof input === 'object' ? without(input, []) : input;
  for (const key in input) if (typeof input[key] === 'object') return without(input, []);
  return { ...input };
}

/** A copy of the input that lacks these keys or, with a `replacement`, has that as their value. */
export function without(input: unknown, keys: readonly InputKey[], replacement?: unknown): unknown {
  const byHolder = new Map<object, string[]>();
  for (const { holder, key } of keys) byHolder.get(holder)?.push(key) ?? byHolder.set(holder, [key]);
  return rebuild(input, (original, copy) => {
    for (const key of byHolder.get(original) ?? []) {
      if (replacement === undefined) delete copy[key];
      else copy[key] = replacement;
    }
    return copy;
  });
}
