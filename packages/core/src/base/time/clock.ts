import { performance } from '../async/node-timers.ts';

/** A store's clock that goes back by more than this was wrong before, so stored timers are moved back too. */
export const CLOCK_STEP_MS = 60_000;

/** How long a reading is trusted. */
const FRESH_MS = 5000;
/** A reading whose round trip took longer is taken again. */
const PRECISE_MS = 10;

/**
 * The store's clock, carried forward between readings by this process's monotonic one.
 * It errs on the early side, by at most the latency of one reply, so work dispatched "now" is due at once.
 */
export class StoreClock {
  readonly #read: () => Promise<number>;
  #offset = -Infinity;
  #readAt = -Infinity;
  #readAtWall = 0;
  #reading: Promise<void> | undefined;

  constructor(read: () => Promise<number>) {
    this.#read = read;
  }

  now(): number {
    return Math.floor(performance.now() + this.#offset);
  }

  /** The monotonic clock stands still while a machine sleeps, so the wall clock has a say too. */
  get stale(): boolean {
    return performance.now() - this.#readAt > FRESH_MS || Math.abs(Date.now() - this.#readAtWall) > FRESH_MS;
  }

  /** Takes in a time that the store gave in answer to a call made at `askedAt`. */
  observe(time: number, askedAt: number): void {
    this.#readAt = performance.now();
    this.#readAtWall = Date.now();
    const least = time - this.#readAt;
    const most = time + 1 - askedAt;
    if (this.#offset < least || this.#offset > most) this.#offset = least;
  }

  sync(): Promise<void> {
    this.#reading ??= this.#readPrecisely().finally(() => {
      this.#reading = undefined;
    });
    return this.#reading;
  }

  async #readPrecisely(): Promise<void> {
    for (let readings = 0; readings < 2; readings++) {
      const askedAt = performance.now();
      this.observe(await this.#read(), askedAt);
      if (this.#readAt - askedAt <= PRECISE_MS) return;
    }
  }
}

export type Clock = Pick<StoreClock, 'now' | 'stale' | 'observe' | 'sync'>;
