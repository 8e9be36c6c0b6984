import type { Logger } from '../logger.ts';
import { Loop } from '../time/loop.ts';
import type { Consumer, Delivery } from '../transport/contract.ts';

const MOST_AT_ONCE = 64;

/** A worker's slots, shared in turn among its queues. */
export class Vacancies {
  #free: number;
  #waiting: (() => void)[] = [];

  constructor(slots: number) {
    this.#free = slots;
  }

  get free(): number {
    return this.#free;
  }

  /** Resolves to how many were reserved: from 1 to `most`. */
  async reserve(most: number): Promise<number> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    const more = Math.min(most - 1, this.#free);
    this.#free -= more;
    return 1 + more;
  }

  release(count: number): void {
    const served = this.#waiting.splice(0, count);
    this.#free += count - served.length;
    for (const resolve of served) resolve();
  }
}

export interface Appetite {
  readonly vacancies: Vacancies;
  mayTake(): boolean;
  /** Takes over one reserved slot. */
  fill(delivery: Delivery): void;
}

/** Takes jobs from one queue, and only for slots that are free. It holds no slot while it waits. */
export class Feed {
  /** Whether the queue had no more jobs when last asked. */
  dry = false;
  /** Jobs that this worker has handed back and not met again. Without it, every slot would split its job for the same idle ones. */
  expected = 0;
  readonly #loop: Loop;
  #ask = 1;

  constructor(
    queue: string,
    logger: Logger,
    private readonly consumer: Consumer,
    private readonly appetite: Appetite,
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

  #taking: Promise<void> = Promise.resolve();

  async #pass(signal: AbortSignal): Promise<number> {
    const { vacancies } = this.appetite;
    const reserved = await vacancies.reserve(this.#ask);
    if (signal.aborted || !this.appetite.mayTake()) {
      vacancies.release(reserved);
      return 50;
    }
    const wasDry = this.dry;
    const taking = this.#take(reserved, wasDry);
    this.#taking = taking.catch(() => {});
    await taking;
    if (this.dry && !signal.aborted) await this.consumer.wait();
    // One job after a lull is most often alone. Asking for more at once would only stand in the way of its start.
    return wasDry && !this.dry ? 1 : 0;
  }

  async #take(reserved: number, wasDry: boolean): Promise<void> {
    let deliveries: Delivery[] = [];
    try {
      deliveries = await this.consumer.take(reserved);
    } finally {
      this.appetite.vacancies.release(reserved - deliveries.length);
    }
    this.dry = deliveries.length < reserved;
    // Another worker may have taken them.
    this.expected = deliveries.length === 0 ? 0 : Math.max(0, this.expected - deliveries.length);
    // Each job asked for costs a call, so the appetite grows only while it is met.
    this.#ask = this.dry || wasDry ? 1 : Math.min(this.#ask * 4, MOST_AT_ONCE);
    for (const delivery of deliveries) this.appetite.fill(delivery);
  }
}
