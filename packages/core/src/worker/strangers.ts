import type { Logger } from '../logger.ts';

const LEAST_DEFER_MS = 1000;
const MOST_DEFER_MS = 30_000;
const DEFER_MS_FOR_EACH = 10;
const MEMORY_MS = 10_000;

/** Jobs of classes that this worker lacks, as in a rolling deploy. */
export class Strangers {
  readonly #names = new Set<string>();
  #recent = 0;
  #metAt = 0;

  constructor(private readonly logger: Logger) {}

  /** Gives how long to keep the job away. The more there are, the longer, or passing them on would take all the worker's time. */
  meet(name: string): number {
    if (!this.#names.has(name)) {
      this.#names.add(name);
      this.logger.warn(
        { operation: name },
        `This worker has no class named ${name}, and leaves those operations to one that has.`,
      );
    }
    const now = performance.now();
    this.#recent = this.#recent * Math.exp((this.#metAt - now) / MEMORY_MS) + 1;
    this.#metAt = now;
    return Math.min(Math.round(LEAST_DEFER_MS + this.#recent * DEFER_MS_FOR_EACH), MOST_DEFER_MS);
  }
}
