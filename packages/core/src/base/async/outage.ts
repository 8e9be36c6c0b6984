import type { Logger } from '../logger.ts';
import { describeThrown } from '../values/thrown.ts';
import { performance } from './node-timers.ts';

const REPORT_EVERY_MS = 30_000;

/** Reports that something keeps failing, without filling the log, and that it works again. */
export class Outage {
  #reportedAt = -Infinity;

  /** `task` completes "Could not …". */
  constructor(
    private readonly task: string,
    private readonly logger: Logger,
  ) {}

  report(error: unknown): void {
    if (performance.now() - this.#reportedAt < REPORT_EVERY_MS) return;
    this.#reportedAt = performance.now();
    this.logger.error({}, `Could not ${this.task}, and will keep trying. ${describeThrown(error).message}`);
  }

  end(): void {
    if (this.#reportedAt > -Infinity) this.logger.info({}, `Able to ${this.task} again.`);
    this.#reportedAt = -Infinity;
  }
}
