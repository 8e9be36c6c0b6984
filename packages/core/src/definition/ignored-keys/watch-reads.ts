import { types } from 'node:util';
import { LIMITS } from '../../base/limits.ts';
import { isPlainObject } from '../../base/values/codec.ts';
import { type InputKey, type Members, rebuild } from './rebuild.ts';

/**
 *   named    the schema asked for this very key, or passed it on in its output
 *   listed   the schema went through all the keys of its object, as a copy does
 *   unread   neither
 */
export type Reading = 'named' | 'listed' | 'unread';

interface Reads {
  readonly named: Set<PropertyKey>;
  isListed: boolean;
}

/** A copy of an input that notes which of its keys are read. */
export class WatchedInput {
  readonly value: unknown;
  readonly #reads = new Map<object, Reads>();
  readonly #originals = new Map<unknown, object>();
  readonly #passedOn = new Set<object>();
  /** Whether the output has a function or an instance, either of which may hold parts of the input out of sight. */
  #isOutputOpaque = false;

  constructor(input: unknown) {
    this.value = rebuild(input, (original, copy) => this.#watch(original, copy));
  }

  /** Looks for parts of the input in what the schema made of it. `run()` may read any key of those. */
  noteOutput(output: unknown): void {
    const seen = new Set<unknown>();
    const visit = (value: unknown, depth: number): void => {
      this.#isOutputOpaque ||= typeof value === 'function';
      if (typeof value !== 'object' || value === null || seen.has(value) || depth > LIMITS.depth) return;
      if (ArrayBuffer.isView(value) || types.isDate(value)) return;
      seen.add(value);
      const original = this.#originals.get(value);
      if (original) this.#passedOn.add(original);
      const isCollection = Array.isArray(value) || types.isSet(value) || types.isMap(value);
      this.#isOutputOpaque ||= !isCollection && !isPlainObject(value);
      for (const member of isCollection ? value.values() : Object.values(value)) visit(member, depth + 1);
    };
    visit(output, 0);
  }

  readingOf({ holder, key }: InputKey): Reading {
    const reads = this.#reads.get(holder);
    if (!reads || reads.named.has(key) || this.#passedOn.has(holder)) return 'named';
    if (reads.isListed) return 'listed';
    return this.#isOutputOpaque && reads.named.size === 0 ? 'named' : 'unread';
  }

  #watch(original: object, copy: Members): object {
    const reads: Reads = { named: new Set(), isListed: false };
    // Listing an object reads each of its keys, which says nothing about any one of them.
    const note = (key: PropertyKey): void => void (!reads.isListed && typeof key === 'string' && reads.named.add(key));
    const watched = new Proxy(copy, {
      get(target, key): unknown {
        note(key);
        return Reflect.get(target, key);
      },
      has(target, key): boolean {
        note(key);
        return Reflect.has(target, key);
      },
      getOwnPropertyDescriptor(target, key): PropertyDescriptor | undefined {
        note(key);
        return Reflect.getOwnPropertyDescriptor(target, key);
      },
      ownKeys(target): (string | symbol)[] {
        reads.isListed = true;
        return Reflect.ownKeys(target);
      },
    });
    this.#reads.set(original, reads);
    this.#originals.set(watched, original);
    return watched;
  }
}
