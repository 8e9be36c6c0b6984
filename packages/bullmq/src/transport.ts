import { type Consumer, type Finding, type Job, rankOf, type Transport } from '@operant/core';
import type { Backend, BullQueue } from './backend.ts';
import { BullConsumer } from './consumer.ts';
import { Handle } from './handle.ts';

/** Each of Operant's queues is a BullMQ queue of the same name, and each job is named after its class. */
export class BullTransport implements Transport {
  readonly #queues = new Map<string, Handle<BullQueue>>();

  constructor(
    private readonly backend: Backend,
    private readonly lease: number,
  ) {}

  async send(jobs: readonly Job[], delay = 0): Promise<void> {
    const sendTo = (queue: string): Promise<unknown> => {
      const own = jobs.filter((job) => job.queue === queue);
      const bulk = own.map((job) => ({
        name: job.name,
        data: { origin: job.origin, priority: job.priority, dueAt: job.dueAt, depth: job.depth, ids: job.ids },
        // History lives in the store. A job that is removed when done is held exactly while it exists.
        opts: { jobId: job.id, priority: rankOf(job), delay, removeOnComplete: true, removeOnFail: true },
      }));
      return this.#queue(queue).use((handle) => handle.addBulk(bulk));
    };
    await Promise.all([...new Set(jobs.map((job) => job.queue))].map(sendTo));
  }

  holds(queue: string, ids: readonly string[]): Promise<boolean[]> {
    return this.backend.holds(queue, ids);
  }

  consume(queue: string): Consumer {
    return new BullConsumer(this.backend, queue, this.lease);
  }

  diagnose(): Promise<Finding[]> {
    return this.backend.diagnose();
  }

  async close(): Promise<void> {
    await Promise.all([...this.#queues.values()].map((queue) => queue.close()));
    await this.backend.close();
  }

  #queue(name: string): Handle<BullQueue> {
    const queue = this.#queues.get(name) ?? new Handle(this.backend, () => this.backend.queue(name));
    this.#queues.set(name, queue);
    return queue;
  }
}
