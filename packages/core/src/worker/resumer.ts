import { Loop } from '../base/async/loop.ts';
import { performance } from '../base/async/node-timers.ts';
import { BATCH_WRITES } from '../commit/batching.ts';
import { liveLeases } from '../jobs/processes.ts';
import { fireLimitTimers } from '../limits/timers.ts';
import { resumedLaneOf } from '../model/lanes.ts';
import { URGENT_WAKE_UP } from '../model/wake-ups.ts';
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

  /** `queues` gives those that the worker serves. */
  constructor(
    private readonly context: OperatorContext,
    private readonly queues: () => string[],
  ) {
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
    const { store, limiter } = this.context;
    this.#queueing.outbox.retry();
    const { wasAnyDue, timers } = await this.#queueing.page({
      onlyLanes: this.queues().map(resumedLaneOf),
      timerKinds: [URGENT_WAKE_UP],
    });
    if (timers[0] === undefined || timers[0] === Infinity) return wasAnyDue ? 0 : POLL_MS;
    const { entries } = await store.driver.scan(URGENT_WAKE_UP, { limit: BATCH_WRITES });
    await fireLimitTimers(store, limiter, entries, undefined);
    return 0;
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
