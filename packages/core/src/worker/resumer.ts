import { Loop } from '../base/async/loop.ts';
import { performance } from '../base/async/node-timers.ts';
import { liveLeases } from '../jobs/processes.ts';
import type { OperatorContext } from '../operator/context.ts';
import { Queueing } from '../operator/queueing.ts';
import { URGENT_HINT } from '../ports/store.ts';

/** Hints can be lost, and never arrive through a transaction pooler, so the store is asked this often anyway. */
const POLL_MS = 1000;
/** How often it looks whether an Operator has come or gone. */
const OPERATORS_MS = 3000;

/**
 * Queues resumed operations while no Operator does that at once, as when the only one is on a cron. Otherwise a workflow
 * would lose up to a tick at each message and each child.
 */
export class Resumer {
  readonly #queueing: Queueing;
  readonly #loop: Loop;
  /** Set while no Operator without a cron is live. */
  #unsubscribe: (() => void) | undefined;
  #lookedAt = -Infinity;

  constructor(private readonly context: OperatorContext) {
    this.#queueing = new Queueing(context);
    this.#loop = new Loop('queue resumed operations', context.logger, (signal) => this.#pass(signal));
  }

  /** A job that is left unsent is found by recovery. */
  stop(): Promise<void> {
    this.#unsubscribe?.();
    return this.#loop.stop();
  }

  async #pass(signal: AbortSignal): Promise<number> {
    if (performance.now() - this.#lookedAt >= OPERATORS_MS) await this.#followOperators(signal);
    if (!this.#unsubscribe) return OPERATORS_MS;
    await this.context.store.refreshClock();
    this.#queueing.outbox.retry();
    return (await this.#queueing.queueResumed()) ? 0 : POLL_MS;
  }

  async #followOperators(signal: AbortSignal): Promise<void> {
    const { store } = this.context;
    const leases = [...(await liveLeases(store)).values()];
    this.#lookedAt = performance.now();
    if (signal.aborted || leases.some((lease) => lease.role === 'operator' && lease.cron === null)) {
      this.#unsubscribe?.();
      this.#unsubscribe = undefined;
    } else this.#unsubscribe ??= store.driver.onScheduled((at) => at === URGENT_HINT && this.#loop.wake());
  }
}
