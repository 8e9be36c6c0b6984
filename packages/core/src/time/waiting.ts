import { setMaxListeners } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { clearTimeout, setTimeout } from './timers.ts';

/** Node fires a longer timer at once. */
export const LONGEST_TIMER = 2 ** 31 - 1;

/** A time that has passed counts as now. Newer versions of Node print a warning for a negative delay. */
export function timerDelay(ms: number): number {
  return Math.max(0, Math.min(ms, LONGEST_TIMER));
}

/** Resolves after `ms`, or as soon as the signal aborts. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await delay(timerDelay(ms), undefined, { signal }).catch(() => {});
}

/** For a signal that every slot may wait on, without Node's warning of a leak. */
export function sharedStopper(): AbortController {
  const stopper = new AbortController();
  setMaxListeners(0, stopper.signal);
  return stopper;
}

/** Waits for `work` to settle, for at most `ms`. Resolves to whether it did. */
export function within(ms: number, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, timerDelay(ms), false);
    const settled = (): void => {
      clearTimeout(timer);
      resolve(true);
    };
    work.then(settled, settled);
  });
}

/** Work that nobody awaits, gathered so that shutdown can. */
export class Pending {
  #count = 0;
  #waiters: (() => void)[] = [];

  add<T>(work: Promise<T>): Promise<T> {
    this.#count++;
    work.then(this.#leave, this.#leave);
    return work;
  }

  /** `add` for work that someone does await. If they ignore a rejection of the result, it is still reported. */
  follow<T>(work: Promise<T>): Promise<T> {
    this.#count++;
    return work.then(this.#pass, this.#rethrow) as Promise<T>;
  }

  settled(): Promise<void> {
    return this.#count === 0 ? Promise.resolve() : new Promise((resolve) => this.#waiters.push(resolve));
  }

  readonly #pass = (value: unknown): unknown => {
    this.#leave();
    return value;
  };

  readonly #rethrow = (error: unknown): never => {
    this.#leave();
    throw error;
  };

  readonly #leave = (): void => {
    if (--this.#count === 0) for (const resolve of this.#waiters.splice(0)) resolve();
  };
}

/** Makes the calls that share a name take turns, where they would otherwise only make each other lose. */
export class Turns {
  readonly #last = new Map<string, Promise<unknown>>();

  take<T>(name: string, work: () => Promise<T>): Promise<T> {
    const turn = this.#last.get(name)?.then(work, work) ?? work();
    const leave = (): void => void (this.#last.get(name) === turn && this.#last.delete(name));
    this.#last.set(name, turn);
    turn.then(leave, leave);
    return turn;
  }
}

/** Opens on first use, once. A failure is not remembered: the next call tries again. */
export class Lazy<T> {
  readonly #open: () => Promise<T>;
  #opening: Promise<T> | undefined;
  /** Set once open. */
  value: T | undefined;

  constructor(open: () => Promise<T>) {
    this.#open = open;
  }

  get(): Promise<T> {
    if (this.#opening) return this.#opening;
    const opening = this.#open().then(
      (value) => {
        if (this.#opening === opening) this.value = value;
        return value;
      },
      (error: unknown) => {
        if (this.#opening === opening) this.#opening = undefined;
        throw error;
      },
    );
    this.#opening = opening;
    return this.#opening;
  }

  /** Forgets the value and closes it. One that is still opening is closed when it opens, without waiting. */
  async reset(close: (value: T) => Promise<unknown>): Promise<void> {
    const [opening, value] = [this.#opening, this.value];
    this.#opening = undefined;
    this.value = undefined;
    if (value !== undefined) await close(value);
    else void opening?.then(close).catch(() => {});
  }
}
