import { randomUUID } from 'node:crypto';
import type { Consumer, Delivery, Job, JobSignal } from '@operant/core';
import type { Job as BullJob, Worker } from 'bullmq';
import type { Handle } from './handle.ts';
import type { MarkerWatch } from './markers.ts';

/** A job's name, queue and id are BullMQ's own fields. */
export type BullData = Pick<Job, 'origin' | 'priority' | 'dueAt' | 'depth' | 'ids' | 'permits'>;

/** What the consumers of one transport share. */
export interface ConsumerContext {
  /** A wait costs Redis time for each queue in it. So the queues that have had a job lately are waited for apart from the rest. */
  readonly busyMarkers: MarkerWatch;
  readonly idleMarkers: MarkerWatch;
  hasJobs(queue: string): Promise<boolean>;
  /** A BullMQ worker's check for stalled jobs writes a key, also after its queue has been deleted. This removes that, and never rejects. */
  dropLeftover(queue: string): void;
}

export class BullConsumer implements Consumer {
  readonly #token = randomUUID();
  /** Stays set when an idle worker is closed, since what that has left behind is still there. */
  #hasHadWorker = false;

  constructor(
    private readonly context: ConsumerContext,
    private readonly queue: string,
    private readonly worker: Handle<Worker<BullData>>,
    private readonly signal: JobSignal,
  ) {}

  async take(max: number): Promise<Delivery[]> {
    this.signal.reset();
    // A BullMQ worker has timers and keys of its own, so a queue gets one only once it has a job.
    if (!this.worker.isOpen && !(await this.context.hasJobs(this.queue))) return [];
    this.#hasHadWorker = true;
    return this.worker.use(async (worker) => {
      const jobs = await Promise.all(
        Array.from({ length: max }, () => worker.getNextJob(this.#token, { block: false })),
      );
      return jobs.flatMap((job) => (job ? [this.#deliver(job)] : []));
    });
  }

  async wait(): Promise<void> {
    const markers = this.worker.isOpen ? this.context.busyMarkers : this.context.idleMarkers;
    markers.add(this.queue);
    await this.signal.wait();
    markers.delete(this.queue);
  }

  passSignalOn(): void {
    this.context.busyMarkers.set(this.queue);
  }

  async close(): Promise<void> {
    this.signal.close();
    await this.worker.close();
    if (this.#hasHadWorker) this.context.dropLeftover(this.queue);
  }

  /** A job that someone added by hand names no operation, and is just acknowledged. */
  #deliver(job: BullJob<BullData>): Delivery {
    const { origin = '', priority = 0, dueAt = 0, depth = 0, ids, permits } = job.data ?? {};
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
        ...(permits && { permits }),
      },
      ack: async () => void (await job.moveToCompleted(null, this.#token, false)),
    };
  }
}
