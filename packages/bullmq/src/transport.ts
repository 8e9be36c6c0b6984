import type { Consumer, Finding, Job, Transport } from '@operant/core';
import { Batcher, JobSignals, rankOf } from '@operant/core';
import { type Connection, diagnoseRedis } from '@operant/redis';
import { type ConnectionOptions, createRedisBackend, Queue, Worker } from 'bullmq';
import { chunk } from 'es-toolkit';
import type { BullData, ConsumerContext } from './consumer.ts';
import { BullConsumer } from './consumer.ts';
import { Handle } from './handle.ts';
import { MarkerWatch } from './markers.ts';
import { DROP_BARE_META, HOLDS, WITH_JOBS } from './scripts.ts';

/**
 * A slot gives up its job within about a second, so the lock needs no renewing if it outlasts that. A job that waits longer
 * for a thread comes twice, which is safe.
 */
const LEAST_LOCK_MS = 1500;
const QUEUES_AT_ONCE = 500;
/** Nothing reads BullMQ's events, so few are kept. */
const STREAMS = { events: { maxLen: 100 } } as const;

/**
 * Each of Operant's queues is a BullMQ queue of the same name, and each job is named after its class. However many queues
 * there are, it has one connection for commands and two that block.
 */
export class BullTransport implements Transport {
  readonly #queues = new Map<string, Handle<Queue<BullData>>>();
  readonly #signals = new JobSignals((queues) => this.#withJobs(queues));
  readonly #context: ConsumerContext;

  /** `connect` opens a further connection. */
  constructor(
    private readonly shared: Connection,
    connect: () => Promise<Connection>,
    private readonly prefix: string,
    private readonly lease: number,
  ) {
    const watch = (): MarkerWatch =>
      new MarkerWatch(shared, connect, `${prefix}:`, (queue) => this.#signals.signal(queue));
    const checks = new Batcher<string, boolean>({
      weigh: () => 1 / QUEUES_AT_ONCE,
      send: async (queues) => {
        const found = new Set(await this.#withJobs(queues));
        return queues.map((queue) => found.has(queue));
      },
    });
    this.#context = {
      busyMarkers: watch(),
      idleMarkers: watch(),
      hasJobs: (queue) => checks.add(queue),
      dropLeftover: (queue) => void this.shared.run(DROP_BARE_META, `${this.prefix}:${queue}:meta`).catch(() => {}),
    };
  }

  async send(jobs: readonly Job[], delay = 0): Promise<void> {
    const sendTo = ([queue, own]: [string, Job[]]): Promise<unknown> => {
      const bulk = own.map((job) => ({
        name: job.name,
        data: {
          origin: job.origin,
          priority: job.priority,
          dueAt: job.dueAt,
          depth: job.depth,
          ids: job.ids,
          permits: job.permits,
        },
        // History lives in the store. A job that is removed when done is held exactly while it exists.
        opts: { jobId: job.id, priority: rankOf(job), delay, removeOnComplete: true, removeOnFail: true },
      }));
      const [first] = bulk;
      return this.#queue(queue).use<unknown>((handle) =>
        first && bulk.length === 1 ? handle.add(first.name, first.data, first.opts) : handle.addBulk(bulk),
      );
    };
    const queues = [...new Set(jobs.map((job) => job.queue))];
    await Promise.all(queues.map((queue) => sendTo([queue, jobs.filter((job) => job.queue === queue)])));
  }

  async holds(queue: string, ids: readonly string[]): Promise<boolean[]> {
    return (await this.shared.run<number[]>(HOLDS, `${this.prefix}:${queue}:`, ids)).map(Boolean);
  }

  async remove(queue: string, ids: readonly string[]): Promise<void> {
    await this.#queue(queue).use((handle) => Promise.all(ids.map((id) => handle.remove(id))));
  }

  consume(queue: string): Consumer {
    const options = {
      ...this.#options,
      lockDuration: Math.max(this.lease, LEAST_LOCK_MS),
      stalledInterval: Math.ceil(this.lease / 4),
      // Crashes are counted in the store, against the operation that caused them.
      maxStalledCount: Number.MAX_SAFE_INTEGER,
    };
    // It has no processor, because Operant's slots are shared among queues. A backend that is made here opens no blocking connection.
    const create = (): Worker<BullData> =>
      new Worker<BullData>(queue, null, options, (name, own) => createRedisBackend(name, own));
    const worker = new Handle(this.shared, create, (made) => made.startStalledCheckTimer());
    return new BullConsumer(this.#context, queue, worker, this.#signals.open(queue));
  }

  async forget(queue: string): Promise<void> {
    const handle = this.#queue(queue);
    await handle.use((own) => own.obliterate({ force: true }));
    this.#queues.delete(queue);
    await handle.close();
    // BullMQ leaves the first two behind, and a new Queue writes the last without waiting for it.
    const keys = ['marker', 'pc', 'meta'].map((name) => `${this.prefix}:${queue}:${name}`);
    await this.shared.call(() => Promise.all(keys.map((key) => this.shared.client.del(key))));
  }

  diagnose(): Promise<Finding[]> {
    return diagnoseRedis(this.shared, this.prefix, 'transport');
  }

  async close(): Promise<void> {
    const { busyMarkers, idleMarkers } = this.#context;
    await Promise.all([busyMarkers, idleMarkers, ...this.#queues.values()].map((part) => part.close()));
    this.shared.close();
  }

  /** The version check needs INFO, which an ACL user may lack. */
  get #options(): { prefix: string; connection: ConnectionOptions; skipVersionCheck: true; skipWaitingForReady: true } {
    return {
      prefix: this.prefix,
      connection: this.shared.client as ConnectionOptions,
      skipVersionCheck: true,
      skipWaitingForReady: true,
    };
  }

  #queue(name: string): Handle<Queue<BullData>> {
    const create = (): Queue<BullData> => new Queue<BullData>(name, { ...this.#options, streams: STREAMS });
    const queue = this.#queues.get(name) ?? new Handle(this.shared, create);
    this.#queues.set(name, queue);
    return queue;
  }

  async #withJobs(queues: string[]): Promise<string[]> {
    const found: string[] = [];
    for (const some of chunk(queues, QUEUES_AT_ONCE))
      found.push(...(await this.shared.run<string[]>(WITH_JOBS, `${this.prefix}:`, [JSON.stringify(some)])));
    return found;
  }
}
