import { Lazy } from '../../base/async/lazy.ts';
import type { Finding } from '../store.ts';
import type { Consumer, Job, Transport } from '../transport.ts';

/** Sends each queue over the connection named for it. Each connection opens when first needed. */
export class RoutingTransport implements Transport {
  readonly #connections: Map<string | undefined, Lazy<Transport>>;

  /** The connection with no name carries the queues that have no route. */
  constructor(
    openers: ReadonlyMap<string | undefined, () => Promise<Transport>>,
    private readonly routes: ReadonlyMap<string, string>,
  ) {
    this.#connections = new Map([...openers].map(([name, open]) => [name, new Lazy(open)]));
  }

  async send(jobs: readonly Job[], delay?: number): Promise<void> {
    const sendTo = async (queue: string): Promise<void> =>
      (await this.#of(queue)).send(
        jobs.filter((job) => job.queue === queue),
        delay,
      );
    await Promise.all([...new Set(jobs.map((job) => job.queue))].map(sendTo));
  }

  async holds(queue: string, ids: readonly string[]): Promise<boolean[]> {
    return (await this.#of(queue)).holds(queue, ids);
  }

  async remove(queue: string, ids: readonly string[]): Promise<void> {
    await (await this.#of(queue)).remove(queue, ids);
  }

  consume(queue: string): Consumer {
    const consumer = new Lazy(async () => (await this.#of(queue)).consume(queue));
    return {
      get takesManyAtOnce(): boolean | undefined {
        return consumer.value?.takesManyAtOnce;
      },
      take: async (max) => (await consumer.get()).take(max),
      wait: async () => consumer.value?.wait(),
      close: () => consumer.reset((opened) => opened.close()),
    };
  }

  async forget(queue: string): Promise<void> {
    await (await this.#of(queue)).forget(queue);
  }

  async diagnose(): Promise<Finding[]> {
    const findings = [...this.#connections].map(async ([name, transport]) =>
      (await (await transport.get()).diagnose()).map((found) =>
        name ? { ...found, check: `${found.check} (${name})` } : found,
      ),
    );
    return (await Promise.all(findings)).flat();
  }

  async close(): Promise<void> {
    await Promise.all(
      [...this.#connections.values()].map((connection) => connection.reset((transport) => transport.close())),
    );
  }

  #of(queue: string): Promise<Transport> {
    return (this.#connections.get(this.routes.get(queue)) as Lazy<Transport>).get();
  }
}
