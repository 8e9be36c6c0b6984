import { performance } from '../base/async/node-timers.ts';
import type { Logger } from '../base/logger.ts';
import { lacksClass } from '../definition/registry.ts';
import type { Policy } from '../model/policy.ts';

const LEAST_DEFER_MS = 1000;
const MOST_DEFER_MS = 30_000;
const DEFER_MS_FOR_EACH = 10;
const MEMORY_MS = 10_000;

/** Delays the jobs of classes that this worker lacks, as in a rolling deploy, so that another worker gets them. */
export class UnknownClassBackoff {
  readonly #names = new Set<string>();
  #recent = 0;
  #seenAt = 0;

  constructor(private readonly logger: Logger) {}

  /** The delay grows with the number of such jobs lately seen. Otherwise giving them back would take all the worker's time. */
  delayFor(policy: Policy): number {
    if (!this.#names.has(policy.name)) {
      this.#names.add(policy.name);
      this.logger.warn({ operation: policy.name }, lacksClass('worker', policy));
    }
    const now = performance.now();
    this.#recent = this.#recent * Math.exp((this.#seenAt - now) / MEMORY_MS) + 1;
    this.#seenAt = now;
    return Math.min(Math.round(LEAST_DEFER_MS + this.#recent * DEFER_MS_FOR_EACH), MOST_DEFER_MS);
  }
}
