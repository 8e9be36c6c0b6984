import type { Host } from '../running/context.ts';
import type { Row } from '../state/row.ts';
import { isQueuedIn } from '../state/transitions.ts';
import { inParts } from '../store/batcher.ts';
import { type Persistence, persistently } from '../store/persistence.ts';
import type { Delivery, Job, Transport } from '../transport/contract.ts';
import { forgetJob, partOf, recordJob } from '../transport/jobs.ts';

/** Rows that wait long for their turn outlive the young heap, which makes them costly to collect. */
const READ_AT_ONCE = 80;

/** A delivered job, and those of its operations that have not been started. */
export class HeldJob {
  /** Read and not yet started, last first. */
  #rows: Row[] = [];
  #unread: readonly string[];
  #released = false;

  constructor(
    private readonly runner: Pick<Host, 'client' | 'runtime'> & { readonly persistence?: Persistence },
    private readonly transport: Transport,
    private readonly delivery: Delivery,
  ) {
    this.#unread = delivery.job.ids;
  }

  get job(): Job {
    return this.delivery.job;
  }

  get left(): number {
    return this.#rows.length + this.#unread.length;
  }

  get next(): Row | undefined {
    return this.#rows.at(-1);
  }

  /** Call when there is no `next`. A job may be late or repeated, so only the operations that still name it count. */
  async read(count: number = READ_AT_ONCE): Promise<readonly Row[]> {
    const { client, persistence } = this.runner;
    const rows = await persistently(persistence, () => client.read(this.#unread.slice(0, count)));
    this.#rows = rows.filter((row) => isQueuedIn(row, this.job.origin)).reverse();
    this.#unread = this.#unread.slice(count);
    return this.#rows;
  }

  /** Call once the claim on `next` is answered. Until then the job's entry must go on covering it. */
  advance(): void {
    this.#rows.pop();
  }

  /** Has the rows that were read ahead read again. */
  forget(): void {
    this.#unread = [...this.#rows.map((row) => row.id).reverse(), ...this.#unread];
    this.#rows = [];
  }

  /**
   * Is done with the job. What is left goes back to the front, in pieces of `size`; with a delay, to the back.
   * Record first, send second: an entry without a job is found by recovery. So is whatever a fault here
   * leaves behind, which is why this never rejects.
   */
  async release(size: number = this.left, delay?: number): Promise<void> {
    if (this.#released) return;
    this.#released = true;
    const { client, persistence, runtime } = this.runner;
    this.forget();
    const ids = this.#unread;
    this.#unread = [];
    const now = client.clock.now();
    const pieces: Job[] = [];
    for (const some of inParts(ids, size)) {
      const piece = partOf(this.job, some, now);
      pieces.push(delay ? { ...piece, depth: 0 } : piece);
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
