import type { Host } from '../running/context.ts';
import type { Row } from '../state/row.ts';
import { isQueuedIn } from '../state/transitions.ts';
import { inParts } from '../store/batcher.ts';
import type { Packed } from '../store/contract.ts';
import { LOCKED_PAUSE_MS } from '../store/locks.ts';
import { type Persistence, persistently } from '../store/persistence.ts';
import type { Delivery, Job, Transport } from '../transport/contract.ts';
import { forgetJob, partOf, queuedIn, recordJob } from '../transport/jobs.ts';

const READ_AT_ONCE = 125;

/** A delivered job, and those of its operations that have not been started. */
export class HeldJob {
  /** The index of the first of its ids that has not been started. */
  #at = 0;
  /** From that one on, as far as was read, and last first. Rows that waited long would be costly to collect. */
  #ahead: (Packed | null)[] = [];
  readonly #putOff: string[] = [];
  #released = false;

  constructor(
    private readonly runner: Pick<Host, 'client' | 'runtime'> & { readonly persistence?: Persistence },
    private readonly transport: Transport,
    private readonly delivery: Delivery,
  ) {}

  get job(): Job {
    return this.delivery.job;
  }

  get left(): number {
    return this.job.ids.length - this.#at;
  }

  /** Undefined if more must be read. A job may be late or repeated, so only the operations that still name it count. */
  next(): Row | undefined {
    for (; this.#ahead.length > 0; this.advance()) {
      const packed = this.#ahead.at(-1);
      const row = packed ? this.runner.client.store.unpack(this.job.ids[this.#at] as string, packed) : undefined;
      if (isQueuedIn(row, this.job.origin)) return row;
    }
    return undefined;
  }

  async readAhead(): Promise<void> {
    const { client, persistence } = this.runner;
    const ids = this.job.ids.slice(this.#at, this.#at + READ_AT_ONCE);
    this.#ahead = (await persistently(persistence, () => client.readPacked(ids))).reverse();
  }

  /** Of so many of those that are left, the ones that still name the job. */
  async peek(count: number): Promise<Row[]> {
    const { client, persistence } = this.runner;
    return persistently(persistence, () =>
      queuedIn(client, this.job.origin, this.job.ids.slice(this.#at, this.#at + count)),
    );
  }

  /** Call once the claims are answered. Until then the job's entry must go on covering them. */
  advance(count = 1): void {
    this.#at += count;
    for (let i = 0; i < count; i++) this.#ahead.pop();
  }

  /** For an operation that is locked, and is then passed over. It comes again in a job of its own. */
  putOff(id: string): void {
    this.#putOff.push(id);
  }

  /** Has the rows that were read ahead read again. */
  forget(): void {
    this.#ahead = [];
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
    const ids = this.job.ids.slice(this.#at);
    this.#at += ids.length;
    const now = client.clock.now();
    const pieces: Job[] = [];
    for (const some of inParts(ids, size)) {
      const piece = partOf(this.job, some, now);
      pieces.push(delay ? { ...piece, depth: 0 } : piece);
    }
    const later = this.#putOff.length > 0 ? [partOf(this.job, this.#putOff, now)] : [];
    const group = [
      forgetJob(this.job),
      ...[...pieces, ...later].map((piece) => recordJob(piece, now + runtime.settings.lease)),
    ];
    try {
      await persistently(persistence, () => client.commit(group));
      if (pieces.length > 0) await persistently(persistence, () => this.transport.send(pieces, delay));
      if (later.length > 0) await persistently(persistence, () => this.transport.send(later, LOCKED_PAUSE_MS));
      await this.delivery.ack();
    } catch {
      runtime.logger.debug({ job: this.job.id }, 'A job was left for recovery.');
    }
  }
}
