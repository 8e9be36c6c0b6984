import type { Runner } from '../running/runner.ts';
import type { Row } from '../state/row.ts';
import { isQueuedIn } from '../state/transitions.ts';
import { persistently } from '../store/client.ts';
import type { Delivery, Job, Transport } from '../transport/contract.ts';
import { forgetJob, partOf, recordJob } from '../transport/jobs.ts';

/** A delivered job, and those of its operations that have not been started. */
export class HeldJob {
  #rows: Row[] = [];
  #released = false;

  constructor(
    private readonly runner: Pick<Runner, 'client' | 'persistence' | 'runtime'>,
    private readonly transport: Transport,
    private readonly delivery: Delivery,
  ) {}

  get job(): Job {
    return this.delivery.job;
  }

  get left(): number {
    return this.#rows.length;
  }

  get next(): Row | undefined {
    return this.#rows.at(-1);
  }

  /** A job may be late or repeated, so only the operations that still name it count. */
  async load(): Promise<readonly Row[]> {
    const { client, persistence } = this.runner;
    const rows = await persistently(persistence, () => client.read(this.job.ids));
    this.#rows = rows.filter((row) => isQueuedIn(row, this.job.origin)).reverse();
    return this.#rows;
  }

  /** Call once the claim on `next` is answered. Until then the job's entry must go on covering it. */
  advance(): void {
    this.#rows.pop();
  }

  /**
   * Is done with the job. What is left goes back to the front, in pieces of `size`.
   * Record first, send second: an entry without a job is found by recovery. So is whatever a fault here
   * leaves behind, which is why this never rejects.
   */
  async release(size: number = this.left, delay?: number): Promise<void> {
    if (this.#released) return;
    this.#released = true;
    const { client, persistence, runtime } = this.runner;
    const ids = this.#rows.map((row) => row.id).reverse();
    this.#rows = [];
    const now = client.clock.now();
    const pieces: Job[] = [];
    for (let start = 0; start < ids.length; start += size) {
      pieces.push(partOf(this.job, ids.slice(start, start + size), now));
    }
    const group = [forgetJob(this.job), ...pieces.map((piece) => recordJob(piece, now + runtime.settings.lease))];
    try {
      await persistently(persistence, () => client.commit(group));
      if (pieces.length > 0) await persistently(persistence, () => this.transport.send(pieces, delay));
      await this.delivery.ack();
    } catch {
      runtime.logger.debug({ job: this.job.id }, 'A job was left for recovery.');
    }
  }
}
