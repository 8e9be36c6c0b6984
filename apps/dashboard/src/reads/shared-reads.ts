import { within } from '@operant/core';

/**
 * A read. A long one calls `progress` now and then, with a function that gives what it has so far. `progress` throws once
 * nobody is looking any more, which ends the read.
 */
export type Load<T> = (progress: (soFar: () => T) => void) => Promise<T>;

export interface Reading<T> {
  /** Undefined until the read has made some progress. */
  readonly value: T | undefined;
  readonly isWhole: boolean;
  /** How long ago the read began, in milliseconds. */
  readonly age: number;
}

interface Read {
  askedAt: number;
  /** Set from when it fails until someone has been told. */
  failure?: { readonly error: unknown } | undefined;
  running?: { ended: Promise<void>; soFar?: () => unknown } | undefined;
  latest?: { readonly value: unknown; readonly beganAt: number; readonly endedAt: number };
}

const MOST_READS = 200;
const FORGOTTEN_MS = 15_000;
/** A read that takes longer than this rests `REST` times as long before the next, so it takes a tenth of the time at most. */
const LONG_MS = 200;
const REST = 9;
const ABANDONED = new Error('Nobody is waiting for this read.');

/** Makes each read once for all who are looking, so that ten tabs cost the store what one does. */
export class SharedReads {
  /** The one that was asked for last is last. */
  readonly #reads = new Map<string, Read>();

  /** Waits for a new value until `deadline`, by the monotonic clock. Then it gives the one before, or else a partial one. */
  async get<T>(key: unknown, load: Load<T>, maxAge: number, deadline: number): Promise<Reading<T>> {
    const read = this.#use(JSON.stringify(key));
    throwIfFailed(read);
    const took = read.latest ? read.latest.endedAt - read.latest.beganAt : 0;
    const usableFor = took > LONG_MS && deadline < Infinity ? took * (1 + REST) : maxAge;
    if (!read.latest || performance.now() - read.latest.beganAt >= usableFor) {
      const { ended } = read.running ?? this.#start(read, load);
      const hasEnded = deadline === Infinity || (await within(Math.max(deadline - performance.now(), 10), ended));
      if (hasEnded) await ended.finally(() => Object.assign(read, { failure: undefined }));
    }
    const { latest, running } = read;
    if (latest) return { value: latest.value as T, isWhole: true, age: performance.now() - latest.beganAt };
    return { value: running?.soFar?.() as T | undefined, isWhole: false, age: 0 };
  }

  /** For after an action, which may have changed anything. */
  clear(): void {
    this.#reads.clear();
  }

  #use(key: string): Read {
    const now = performance.now();
    const read = this.#reads.get(key) ?? { askedAt: now };
    read.askedAt = now;
    this.#reads.delete(key);
    for (const [other, { askedAt }] of this.#reads) {
      if (this.#reads.size < MOST_READS && now - askedAt < FORGOTTEN_MS * 4) break;
      this.#reads.delete(other);
    }
    this.#reads.set(key, read);
    return read;
  }

  #start<T>(read: Read, load: Load<T>): NonNullable<Read['running']> {
    const beganAt = performance.now();
    const running: NonNullable<Read['running']> = { ended: Promise.resolve() };
    const progress = (soFar: () => T): void => {
      if (performance.now() - read.askedAt > FORGOTTEN_MS) throw ABANDONED;
      running.soFar = soFar;
    };
    running.ended = load(progress)
      .then((value) => void Object.assign(read, { latest: { value, beganAt, endedAt: performance.now() } }))
      .finally(() => Object.assign(read, { running: undefined }));
    running.ended.catch((error: unknown) => {
      if (error !== ABANDONED) read.failure = { error };
    });
    read.running = running;
    return running;
  }
}

function throwIfFailed(read: Read): void {
  const { failure } = read;
  read.failure = undefined;
  if (failure) throw failure.error;
}
