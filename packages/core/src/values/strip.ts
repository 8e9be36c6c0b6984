import { types } from 'node:util';
import { LIMITS } from '../input/limits.ts';
import { childrenOf, isPlainObject } from './codec.ts';

/** Whether the input has a key that a schema's output lacks. It was then ignored, or used by a transform. */
export function losesKeys(input: unknown, output: unknown, depth: number = LIMITS.depth): boolean {
  if (typeof input !== 'object' || input === output || depth === 0) return false;
  if (!Array.isArray(input) && !isPlainObject(input)) return types.isMap(input) || types.isSet(input);
  if (typeof output !== 'object' || output === null) return true;
  const [before, after] = [input as Record<string, unknown>, output as Record<string, unknown>];
  for (const key in before) {
    if (!Object.hasOwn(after, key) || losesKeys(before[key], after[key], depth - 1)) return true;
  }
  return false;
}

/**
 * Finds out which keys a schema uses, by handing it a stand-in for the input that notes what is read.
 * Standard Schema has no way to ask, and comparing outputs would fail on defaults such as the time.
 */
export class KeyUse {
  readonly #standIns = new Map<unknown, unknown>();
  readonly #used = new Map<unknown, Set<PropertyKey>>();

  standIn(value: unknown): unknown {
    if (!this.#standIns.has(value)) this.#standIns.set(value, this.#observe(value));
    return this.#standIns.get(value);
  }

  /** What the schema passes through unread is used too: reading its output marks that. */
  readAll(output: unknown): void {
    const reached = new Set([output]);
    for (const value of reached) for (const child of childrenOf(value) ?? []) reached.add(child);
  }

  /** The value with only the keys that were read. */
  strip(value: unknown, depth: number = LIMITS.depth, done: Map<unknown, unknown> = new Map()): unknown {
    if (typeof value !== 'object' || depth === 0) return value;
    if (done.has(value)) return done.get(value);
    const inner = (child: unknown): unknown => this.strip(child, depth - 1, done);
    if (!isPlainObject(value)) return mapCollection(value, inner);
    const copy: Record<string, unknown> = {};
    done.set(value, copy);
    for (const key of Object.keys(value)) {
      if (!this.#used.get(value)?.has(key)) continue;
      Object.defineProperty(copy, key, {
        value: inner(value[key]),
        enumerable: true,
        writable: true,
        configurable: true,
      });
    }
    return copy;
  }

  #observe(value: unknown): unknown {
    if (!isPlainObject(value) && !Array.isArray(value)) return mapCollection(value, (child) => this.standIn(child));
    const used = new Set<PropertyKey>();
    this.#used.set(value, used);
    // The target is a copy, because a proxy may not stand in for the members of a frozen object.
    return new Proxy(Array.isArray(value) ? [...value] : { ...value }, {
      get: (target, key): unknown => {
        used.add(key);
        const member: unknown = Reflect.get(target, key);
        return typeof member === 'object' ? this.standIn(member) : member;
      },
      has: (target, key): boolean => {
        used.add(key);
        return Reflect.has(target, key);
      },
    });
  }
}

function mapCollection(value: unknown, change: (child: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map(change);
  if (types.isSet(value)) return new Set([...value].map(change));
  if (types.isMap(value)) return new Map([...value].map(([key, child]) => [change(key), change(child)]));
  return value;
}
