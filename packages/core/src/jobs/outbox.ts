import { Outage } from '../base/async/outage.ts';
import { within } from '../base/async/waiting.ts';
import { defined } from '../base/errors.ts';
import type { Logger } from '../base/logger.ts';
import type { Job, Transport } from '../ports/transport.ts';

/** A send that takes longer goes on by itself, so that the other queues need not wait for it. */
const SEND_WAIT_MS = 250;

interface Unsent {
  readonly jobs: Job[];
  sending: Promise<void> | undefined;
}

/**
 * Holds jobs whose hooks have been called, until the transport has them. Keeping them through an outage spares
 * calling those hooks again. Queues can travel on different connections, so each is sent apart.
 */
export class Outbox {
  readonly #byQueue = new Map<string, Unsent>();
  readonly #outage: Outage;

  constructor(
    private readonly transport: Transport,
    logger: Logger,
  ) {
    this.#outage = new Outage('send jobs', logger);
  }

  get isEmpty(): boolean {
    return this.#byQueue.size === 0;
  }

  /** Nothing more should be queued for a queue whose last jobs are still here. */
  isBlocked(queue: string): boolean {
    return this.#byQueue.has(queue);
  }

  async send(jobs: readonly Job[]): Promise<void> {
    for (const job of jobs) {
      const unsent = this.#byQueue.get(job.queue) ?? { jobs: [], sending: undefined };
      this.#byQueue.set(job.queue, unsent);
      unsent.jobs.push(job);
    }
    const queues = [...new Set(jobs.map((job) => job.queue))];
    await within(SEND_WAIT_MS, Promise.allSettled(queues.map((queue) => this.#sendTo(queue))));
  }

  /** Tries again what has failed, without waiting for it. */
  retry(): void {
    for (const queue of this.#byQueue.keys()) this.#sendTo(queue).catch((error: unknown) => this.#outage.report(error));
  }

  /** Rejects if anything cannot be sent. */
  async flush(): Promise<void> {
    await Promise.all([...this.#byQueue.keys()].map((queue) => this.#sendTo(queue)));
  }

  #sendTo(queue: string): Promise<void> {
    const unsent = defined(this.#byQueue.get(queue));
    unsent.sending ??= this.#drain(queue, unsent.jobs).finally(() => {
      unsent.sending = undefined;
    });
    return unsent.sending;
  }

  async #drain(queue: string, jobs: Job[]): Promise<void> {
    for (let count = jobs.length; count > 0; count = jobs.length) {
      await this.transport.send(jobs.slice());
      jobs.splice(0, count);
    }
    this.#byQueue.delete(queue);
    if (this.isEmpty) this.#outage.end();
  }
}
