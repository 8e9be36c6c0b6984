import type { Logger } from '../logger.ts';
import { clearTimeout, performance, setTimeout } from './node-timers.ts';
import { Outage } from './outage.ts';
import { jittered, LONGEST_TIMER } from './waiting.ts';

const RETRY_MS = 400;

/** One bounded piece of work. Resolves to the milliseconds until the next. */
export type Pass = (signal: AbortSignal) => Promise<number>;

/** Repeats a pass until stopped. A pass that throws is reported and tried again shortly. */
export class Loop {
  readonly #stopper = new AbortController();
  readonly #done: Promise<void>;
  #wakeAt = Infinity;
  #timer: NodeJS.Timeout | undefined;
  #resume: (() => void) | undefined;
  readonly #outage: Outage;

  /** `task` completes "Could not …". With `unref`, the loop does not keep the process alive. */
  constructor(
    task: string,
    logger: Logger,
    pass: Pass,
    private readonly options: { unref?: boolean; startIn?: number } = {},
  ) {
    this.#outage = new Outage(task, logger);
    this.#done = this.#repeat(pass);
  }

  /** Brings the next pass forward. During a pass, this makes sure that another follows. */
  wake(inMs = 0): void {
    const at = performance.now() + inMs;
    if (at >= this.#wakeAt) return;
    this.#wakeAt = at;
    this.#arm();
  }

  /** Resolves when the pass under way has ended. */
  stop(): Promise<void> {
    this.#stopper.abort();
    this.wake();
    return this.#done;
  }

  async #repeat(pass: Pass): Promise<void> {
    const { signal } = this.#stopper;
    let pause = this.options.startIn ?? 0;
    for (;;) {
      await new Promise<void>((resolve) => {
        this.#resume = resolve;
        this.#wakeAt = Math.min(this.#wakeAt, performance.now() + pause);
        this.#arm();
      });
      this.#resume = undefined;
      this.#wakeAt = Infinity;
      if (signal.aborted) return;
      try {
        pause = await pass(signal);
        this.#outage.end();
      } catch (error) {
        if (signal.aborted) return;
        this.#outage.report(error);
        this.#wakeAt = Infinity;
        pause = jittered(RETRY_MS);
      }
    }
  }

  #arm(): void {
    if (!this.#resume) return;
    clearTimeout(this.#timer);
    const wait = this.#wakeAt - performance.now();
    if (wait <= 0) this.#resume();
    else {
      this.#timer = setTimeout(this.#resume, Math.min(Math.ceil(wait), LONGEST_TIMER));
      if (this.options.unref) this.#timer.unref();
    }
  }
}
