import { randomUUID } from 'node:crypto';
import { type Consumer, type Delivery, jittered } from '@operant/core';
import type { Job as BullJob } from 'bullmq';
import type { Backend, BullWorker, JobData } from './backend.ts';
import { Handle } from './handle.ts';

const WAIT_MS = 1000;
/** A slot gives up its job within about a second, so the lock needs no renewing if it outlasts that. */
const LEAST_LOCK_MS = 1500;

export class BullConsumer implements Consumer {
  readonly #worker: Handle<BullWorker>;
  readonly #token = randomUUID();

  constructor(
    backend: Backend,
    private readonly queue: string,
    lease: number,
  ) {
    const timing = {
      lockDuration: Math.max(lease, LEAST_LOCK_MS),
      stalledInterval: Math.ceil(lease / 4),
      // Crashes are counted in the store, against the operation that caused them. PostgreSQL takes an integer.
      maxStalledCount: 2 ** 31 - 1,
    };
    this.#worker = new Handle(
      backend,
      () => backend.worker(queue, timing),
      (worker) => worker.startStalledCheckTimer(),
    );
  }

  take(max: number): Promise<Delivery[]> {
    return this.#worker.use(async (worker) => {
      const jobs = await Promise.all(
        Array.from({ length: max }, () => worker.getNextJob(this.#token, { block: false })),
      );
      return jobs.flatMap((job) => (job ? [this.#deliver(job)] : []));
    });
  }

  async wait(): Promise<void> {
    // Without the jitter, a worker that has put a job off can be the first to meet it again, time after time.
    await this.#worker.use((worker) => worker.awaitJob(jittered(WAIT_MS) / 1000));
  }

  close(): Promise<void> {
    return this.#worker.close();
  }

  /** A job that someone added by hand names no operation, and is just acknowledged. */
  #deliver(job: BullJob<JobData>): Delivery {
    const { origin = '', priority = 0, dueAt = 0, depth = 0, ids } = job.data ?? {};
    return {
      job: {
        id: job.id as string,
        name: job.name,
        queue: this.queue,
        origin,
        priority,
        dueAt,
        depth,
        ids: Array.isArray(ids) ? ids : [],
      },
      ack: async () => void (await job.moveToCompleted(null, this.#token, false)),
    };
  }
}
