import { lacksClass } from '../definition/registry.ts';
import type { Logger } from '../logger.ts';
import type { Policy } from '../state/policy.ts';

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
  meet(policy: Policy): number {
    if (!this.#names.has(policy.name)) {
      this.#names.add(policy.name);
      this.logger.warn({ operation: policy.name }, lacksClass('worker', policy));
    }
    const now = performance.now();
    this.#recent = this.#recent * Math.exp((this.#metAt - now) / MEMORY_MS) + 1;
    this.#metAt = now;
    return Math.min(Math.round(LEAST_DEFER_MS + this.#recent * DEFER_MS_FOR_EACH), MOST_DEFER_MS);
  }
}
