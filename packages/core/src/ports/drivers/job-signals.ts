import { clearTimeout, setTimeout } from '../../base/async/node-timers.ts';
import { jittered } from '../../base/async/waiting.ts';

const SWEEP_MS = 1000;

/** One consumer's wait for a job. */
export interface JobSignal {
  /** Call it before asking for jobs. What is signaled from then on ends the next wait at once. */
  reset(): void;
  wait(): Promise<void>;
  close(): void;
}

interface Waiter {
  isSignaled: boolean;
  resume: (() => void) | undefined;
}

/**
 * Wakes the consumers of a transport. A signal can be lost, and none is sent for a delayed job or one whose taker died.
 * So about once a second one call asks which of the consumed queues have a job. Idle queues cost no call of their own.
 */
export class JobSignals {
  readonly #byQueue = new Map<string, Set<Waiter>>();
  #timer: NodeJS.Timeout | undefined;

  /** `findWithJobs` may give queues that turn out to have none. */
  constructor(private readonly findWithJobs: (queues: string[]) => Promise<readonly string[]>) {}

  open(queue: string): JobSignal {
    const waiter: Waiter = { isSignaled: true, resume: undefined };
    this.#byQueue.set(queue, (this.#byQueue.get(queue) ?? new Set<Waiter>()).add(waiter));
    this.#planSweep();
    return {
      reset: () => {
        waiter.isSignaled = false;
      },
      wait: () =>
        new Promise((resolve) => {
          if (waiter.isSignaled) resolve();
          else waiter.resume = resolve;
        }),
      close: () => {
        wake(waiter);
        if (this.#byQueue.get(queue)?.delete(waiter) && this.#byQueue.get(queue)?.size === 0)
          this.#byQueue.delete(queue);
        if (this.#byQueue.size > 0) return;
        clearTimeout(this.#timer);
        this.#timer = undefined;
      },
    };
  }

  signal(queue: string): void {
    for (const waiter of this.#byQueue.get(queue) ?? []) wake(waiter);
  }

  /** Looks now. After an error every consumer is woken, so that its own call reports the outage. */
  async sweep(): Promise<void> {
    const queues = [...this.#byQueue.keys()];
    if (queues.length > 0) for (const queue of await this.findWithJobs(queues).catch(() => queues)) this.signal(queue);
  }

  #planSweep(): void {
    const sweepAndPlan = async (): Promise<void> => {
      const own = this.#timer;
      await this.sweep();
      if (this.#timer !== own) return;
      this.#timer = undefined;
      if (this.#byQueue.size > 0) this.#planSweep();
    };
    // Without the jitter, a worker that has put a job off would always be the first to meet it again.
    this.#timer ??= setTimeout(sweepAndPlan, jittered(SWEEP_MS));
  }
}

function wake(waiter: Waiter): void {
  waiter.isSignaled = true;
  waiter.resume?.();
  waiter.resume = undefined;
}
