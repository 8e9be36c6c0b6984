import { type Consumer, type Delivery, type Finding, type Job, rankOf, sleep, type Transport } from '@operant/core';

/** Jobs in a list, which the test app takes from directly. */
export class MemoryTransport implements Transport {
  #waiting: Job[] = [];

  async send(jobs: readonly Job[]): Promise<void> {
    this.#waiting.push(...jobs);
    this.#waiting.sort((a, b) => rankOf(a) - rankOf(b));
  }

  take(isWanted: (queue: string) => boolean): Delivery | undefined {
    const index = this.#waiting.findIndex((job) => isWanted(job.queue));
    const [job] = index < 0 ? [] : this.#waiting.splice(index, 1);
    return job && { job, ack: async () => {} };
  }

  /** It loses nothing. */
  async holds(_queue: string, ids: readonly string[]): Promise<boolean[]> {
    return ids.map(() => true);
  }

  async remove(_queue: string, ids: readonly string[]): Promise<void> {
    this.#waiting = this.#waiting.filter(({ id }) => !ids.includes(id));
  }

  consume(queue: string): Consumer {
    return {
      take: async () => [this.take((candidate) => candidate === queue)].filter((delivery) => delivery !== undefined),
      wait: () => sleep(5),
      close: async () => {},
    };
  }

  /** A job whose operations are gone runs nothing. */
  async forget(): Promise<void> {}

  async diagnose(): Promise<Finding[]> {
    return [];
  }

  async close(): Promise<void> {}
}
