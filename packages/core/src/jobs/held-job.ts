import { chunk } from 'es-toolkit';
import type { Logger } from '../base/logger.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import { LOCKED_PAUSE_MS } from '../commit/locks.ts';
import { type Retries, withRetries } from '../commit/retries.ts';
import type { Row } from '../model/row.ts';
import { isQueuedIn } from '../model/transitions.ts';
import type { Packed } from '../ports/store.ts';
import type { Delivery, Job, Transport } from '../ports/transport.ts';
import { forgetJob, partOf, queuedIn, recordJob } from './job-entries.ts';

const READ_AT_ONCE = 125;

export interface HeldJobContext {
  readonly store: StoreGateway;
  readonly transport: Transport;
  readonly logger: Logger;
  readonly leaseMs: number;
  readonly retries?: Retries;
}

/** A delivered job, and those of its operations that have not been started. */
export class HeldJob {
  /** The index of the first id that has not been started. */
  #at = 0;
  /** The rows from that index on, as far as they were read, last first. They stay packed, which is cheaper to collect. */
  #ahead: (Packed | null)[] = [];
  readonly #locked: string[] = [];
  #isReleased = false;
  /** The rows that came with the job, until they are used. */
  #texts: Delivery['texts'];

  constructor(
    private readonly context: HeldJobContext,
    private readonly delivery: Delivery,
  ) {
    this.#texts = delivery.texts;
  }

  get job(): Job {
    return this.delivery.job;
  }

  /** How many operations have not been started. */
  get left(): number {
    return this.job.ids.length - this.#at;
  }

  /**
   * The next operation that still names this job, or undefined if `readAhead` must be called first. The others are
   * skipped, because a job may come late or twice.
   */
  next(): Row | undefined {
    for (; this.#ahead.length > 0; this.advance()) {
      const packed = this.#ahead.at(-1);
      const row = packed ? this.context.store.driver.unpack(this.job.ids[this.#at] as string, packed) : undefined;
      if (isQueuedIn(row, this.job.origin)) return row;
    }
    return undefined;
  }

  async readAhead(): Promise<void> {
    const { store, retries } = this.context;
    const ids = this.job.ids.slice(this.#at, this.#at + READ_AT_ONCE);
    const texts = this.#texts;
    this.#texts = undefined;
    const read = (): Promise<(Packed | null)[]> =>
      texts ? store.driver.completeRows(ids, texts, store.needsHistory()) : store.readPacked(ids);
    this.#ahead = (await withRetries(retries, read)).toReversed();
  }

  /** Discards the rows that were read ahead, so that they are read again. */
  dropReadAhead(): void {
    this.#ahead = [];
  }

  /** Reads the next `count` operations, and gives those that still name this job. */
  async peek(count: number): Promise<Row[]> {
    const { store, retries } = this.context;
    return withRetries(retries, () => queuedIn(store, this.job.origin, this.job.ids.slice(this.#at, this.#at + count)));
  }

  /** Call it only once the claims have been answered. Until then, a job that is given back must still list them. */
  advance(count = 1): void {
    this.#at += count;
    for (let i = 0; i < count; i++) this.#ahead.pop();
  }

  /** For an operation that cannot be claimed now, as when its row is locked. It comes again in a later job. */
  retryLater(id: string): void {
    this.#locked.push(id);
  }

  /**
   * Acknowledges the job, and gives back the operations that are left in jobs of `size`. Those go to the front of the
   * queue or, with a delay, to the back. Their entries are stored before they are sent, so recovery finds whatever a
   * fault leaves behind, and this never rejects.
   */
  async release(size: number = this.left, delay?: number): Promise<void> {
    if (this.#isReleased) return;
    this.#isReleased = true;
    const { store, transport, retries, leaseMs, logger } = this.context;
    this.dropReadAhead();
    const ids = this.job.ids.slice(this.#at);
    this.#at += ids.length;
    const now = store.clock.now();
    const pieces = chunk(ids, Math.max(size, 1))
      .map((some) => partOf(this.job, some, now))
      .map((piece) => (delay ? { ...piece, depth: 0 } : piece));
    const later = this.#locked.length > 0 ? [partOf(this.job, this.#locked, now)] : [];
    const writes = [forgetJob(this.job), ...[...pieces, ...later].map((piece) => recordJob(piece, now + leaseMs))];
    try {
      await withRetries(retries, () => store.commit(writes));
      if (pieces.length > 0) await withRetries(retries, () => transport.send(pieces, delay));
      if (later.length > 0) await withRetries(retries, () => transport.send(later, LOCKED_PAUSE_MS));
      await this.delivery.ack();
    } catch {
      logger.debug({ job: this.job.id }, 'A job was left for recovery.');
    }
  }
}
