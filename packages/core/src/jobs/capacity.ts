import { sumBy, uniq } from 'es-toolkit';
import { performance } from '../base/async/node-timers.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import type { Registry } from '../definition/registry.ts';
import type { Demand } from './packing.ts';
import { learnFromWorkers, liveLeases } from './processes.ts';
import { noteQueues, readQueues } from './queue-entries.ts';

const FRESH_MS = 1000;
/** Operations queued this long ago count for about a third toward the backlog. */
const BACKLOG_MEMORY_MS = 1000;

/** If a large page of due work is full, more is due. The backlog is then taken to be this many times what was seen. */
const UNSEEN_FACTOR = 4;
const LARGE_PAGE = 200;

/** What a sender of jobs knows of the live workers and the queues. It reads them at most once a second. */
export class WorkerCapacity {
  #readAt = -Infinity;
  #slots = 0;
  #slow: ReadonlySet<string> = new Set();
  #queues = new Set<string>();
  #backlog = 0;
  #backlogAt = 0;

  constructor(
    private readonly store: StoreGateway,
    private readonly registry: Registry,
  ) {}

  /** The slots of all live workers. */
  get slots(): number {
    return this.#slots;
  }

  async refresh(): Promise<void> {
    if (performance.now() - this.#readAt < FRESH_MS) return;
    const [leases, queues] = await Promise.all([liveLeases(this.store), readQueues(this.store)]);
    const workers = [...leases.values()].filter((lease) => lease.role === 'worker');
    learnFromWorkers(this.registry, workers);
    this.#slots = sumBy(workers, (worker) => worker.concurrency);
    this.#slow = new Set(workers.flatMap((worker) => worker.slow));
    this.#queues = new Set(queues.keys());
    this.#readAt = performance.now();
  }

  /** The demand, with `count` more operations about to be queued. */
  demand(count: number, moreAreDue: boolean): Demand {
    const now = performance.now();
    this.#backlog = this.#backlog * Math.exp((this.#backlogAt - now) / BACKLOG_MEMORY_MS) + count;
    this.#backlogAt = now;
    return {
      backlog: this.#backlog * (moreAreDue && count >= LARGE_PAGE ? UNSEEN_FACTOR : 1),
      slots: this.#slots,
      slow: this.#slow,
    };
  }

  /**
   * Makes sure that workers can find the queues, before anything is sent to them. Workers stop serving a deleted queue
   * unless a class names it, so only for those of classes is it enough that they were there a moment ago.
   */
  async announce(queues: readonly string[]): Promise<void> {
    const isSure = (queue: string): boolean =>
      this.#queues.has(queue) && this.registry.all.some(({ policy }) => policy.queue === queue);
    const unsure = uniq(queues).filter((queue) => !isSure(queue));
    if (unsure.length > 0) await noteQueues(this.store, unsure);
    for (const queue of unsure) this.#queues.add(queue);
  }
}
