import { Loop } from '../base/async/loop.ts';
import type { Logger } from '../base/logger.ts';
import type { Consumer, Delivery } from '../ports/transport.ts';
import type { FreeSlots } from './free-slots.ts';

const MOST_AT_ONCE = 64;
/** Where asking for more costs nothing, a lone job then shows in one call that there is no other. */
const LEAST_AT_ONCE = 2;
/** How soon to look again while the queue is paused, or the worker may start nothing. */
const MAY_NOT_TAKE_MS = 50;

/** What a fetcher needs of its worker. */
export interface JobReceiver {
  readonly freeSlots: FreeSlots;
  mayTake(): boolean;
  /** Whether it may not take because it has just left a job to other workers. */
  isStandingBack(): boolean;
  /** Takes over one reserved slot. */
  fill(delivery: Delivery): void;
}

/** Takes jobs from one queue, and only for slots that are free. It holds no slot while it waits. */
export class JobFetcher {
  /** Whether the queue is thought to have no more jobs, so that the next take waits for a signal. */
  isDrained = false;
  /** Set while it waits for that signal, and has had none. */
  isWaiting = false;
  /** How many jobs this worker has given back and not taken again. Without this count, every busy slot would split its job for the same idle slots. */
  givenBackJobs = 0;
  readonly #loop: Loop;
  #batchSize = 1;
  #hasJustWoken = false;
  #hasWaited = false;
  #taking: Promise<void> = Promise.resolve();

  constructor(
    queue: string,
    logger: Logger,
    private readonly consumer: Consumer,
    private readonly receiver: JobReceiver,
  ) {
    this.#loop = new Loop(`take jobs from queue ${queue}`, logger, (signal) => this.#pass(signal));
  }

  /** Resolves once no further job can arrive. */
  stop(): Promise<void> {
    void this.#loop.stop();
    return this.#taking;
  }

  close(): Promise<void> {
    return this.consumer.close();
  }

  async #pass(signal: AbortSignal): Promise<number> {
    const { freeSlots } = this.receiver;
    const hasWaited = this.#hasWaited;
    this.#hasWaited = false;
    const reserved = await freeSlots.reserve(
      Math.max(this.#batchSize, this.consumer.takesManyAtOnce ? LEAST_AT_ONCE : 1),
    );
    if (signal.aborted || !this.receiver.mayTake()) {
      freeSlots.release(reserved);
      if (hasWaited && !signal.aborted && this.receiver.isStandingBack()) this.consumer.passSignalOn?.();
      return MAY_NOT_TAKE_MS;
    }
    const wasIdle = this.isDrained && !this.#hasJustWoken;
    const taking = this.#take(reserved, wasIdle);
    this.#taking = taking.catch(() => {});
    await taking;
    // The first job after an idle time is most often alone. Where each job asked for is a call, the transport's signal says whether there is another.
    this.#hasJustWoken = wasIdle && !this.isDrained && !this.consumer.takesManyAtOnce;
    this.isDrained ||= this.#hasJustWoken;
    this.#hasWaited = this.isDrained;
    if (!this.isDrained || signal.aborted) return 0;
    this.isWaiting = true;
    await this.consumer.wait().finally(() => {
      this.isWaiting = false;
    });
    return 0;
  }

  async #take(reserved: number, wasIdle: boolean): Promise<void> {
    let deliveries: Delivery[] = [];
    try {
      deliveries = await this.consumer.take(reserved);
    } finally {
      this.receiver.freeSlots.release(reserved - deliveries.length);
    }
    this.isDrained = deliveries.length < reserved;
    // If the queue is empty, another worker has taken the jobs that were given back.
    this.givenBackJobs = deliveries.length === 0 ? 0 : Math.max(0, this.givenBackJobs - deliveries.length);
    // Each job asked for costs a call, so it asks for more only while it gets all that it asks for.
    this.#batchSize = this.isDrained || wasIdle ? 1 : Math.min(this.#batchSize * 4, MOST_AT_ONCE);
    for (const delivery of deliveries) this.receiver.fill(delivery);
  }
}
