import type { Pending } from '../base/async/pending.ts';
import { defined } from '../base/errors.ts';
import type { Logger } from '../base/logger.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import { LOCKED_PAUSE_MS } from '../commit/locks.ts';
import { type Retries, withRetries } from '../commit/retries.ts';
import { goesFirst } from '../model/groups.ts';
import type { Row } from '../model/row.ts';
import { NONE } from '../model/row.ts';
import { awaitPermit, isQueuedIn } from '../model/transitions.ts';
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
  /** What a shutdown waits for. */
  readonly work: Pending;
}

/** A delivered job, and those of its operations that have not been started. */
export class HeldJob {
  /** The index of the first id that has not been started. */
  #at = 0;
  /** The rows from that index on, as far as they were read, last first. They stay packed, which is cheaper to collect. */
  #ahead: (Packed | null)[] = [];
  readonly #locked: string[] = [];
  /** For each permit of the job, the index after its last operation. */
  readonly #permitEnds: number[] = [];
  #permitIndex = 0;
  /** Set once operations are being returned to their lanes. The job's entry must list them until they have been. */
  #returning: Promise<unknown> | undefined;
  #isReleased = false;
  /** The rows that came with the job, until they are used. */
  #texts: Delivery['texts'];

  constructor(
    private readonly context: HeldJobContext,
    private readonly delivery: Delivery,
  ) {
    this.#texts = delivery.texts;
    if (delivery.rows) this.#ahead = delivery.rows.toReversed();
    for (const size of delivery.job.permits ?? NONE) this.#permitEnds.push((this.#permitEnds.at(-1) ?? 0) + size);
  }

  get job(): Job {
    return this.delivery.job;
  }

  /** How many operations have not been started. */
  get left(): number {
    return this.job.ids.length - this.#at;
  }

  /** How many operations are left under the permit that the next one belongs to. 0 if the job holds none. */
  get leftInPermit(): number {
    while ((this.#permitEnds[this.#permitIndex] ?? Infinity) <= this.#at) this.#permitIndex++;
    return (this.#permitEnds[this.#permitIndex] ?? this.#at) - this.#at;
  }

  /** Whether some operations under the present permit have been started or passed over, and others have not. */
  get isWithinPermit(): boolean {
    return this.leftInPermit > 0 && this.leftInPermit < defined(this.job.permits?.[this.#permitIndex]);
  }

  /**
   * The row of the next operation: null if it is gone, and undefined if `readAhead` must be called first. It may have left
   * this job, because a job can come late or twice.
   */
  current(): Row | null | undefined {
    const packed = this.#ahead.at(-1);
    if (packed === undefined || packed === null) return packed;
    return this.context.store.driver.unpack(this.job.ids[this.#at] as string, packed);
  }

  async readAhead(): Promise<void> {
    const { store, retries } = this.context;
    const ids = this.job.ids.slice(this.#at, this.#at + READ_AT_ONCE);
    const texts = this.#texts;
    this.#texts = undefined;
    const read = (): Promise<(Packed | null)[]> =>
      texts ? store.driver.readPacked(ids, store.detailToRun(), texts) : store.readPacked(ids);
    this.#ahead = (await withRetries(retries, read)).toReversed();
  }

  /** Discards the rows that were read ahead, so that they are read again. */
  dropReadAhead(): void {
    this.#ahead = [];
  }

  /** Reads the next `count` operations. Gives those that still name this job, and whether another must end before them under their permit. */
  async peek(count: number): Promise<{ rows: Row[]; mustWait: boolean }> {
    const { store, retries } = this.context;
    const { origin, ids, permits } = this.job;
    const handedOver = this.#at === 0 && this.#ahead.length > 0 ? this.delivery.rows?.slice(0, count) : undefined;
    if (handedOver) return { rows: handedOver, mustWait: false };
    const found = await withRetries(retries, () => store.mapRows(ids.slice(this.#at, this.#at + count), (row) => row));
    const rows = found.filter((row) => isQueuedIn(row, origin));
    return { rows, mustWait: !!permits && found.some((row) => row?.job !== origin && goesFirst(row)) };
  }

  /**
   * Returns the operations that are left under the present permit to their lane. That is safe at any time, whoever else has the job.
   * Resolves once they are there, to one of them if any was still queued. It never rejects.
   */
  async returnToLane(): Promise<Row | undefined> {
    const { store, retries } = this.context;
    const { origin } = this.job;
    const ids = this.job.ids.slice(this.#at, this.#at + this.leftInPermit);
    this.advance(ids.length);
    const putBack = async (row: Row): Promise<Row> => {
      await store.update(
        row,
        (found) => (isQueuedIn(found, origin) ? awaitPermit(found, 'hooked') : undefined),
        retries,
      );
      return row;
    };
    const returning = withRetries(retries, () => queuedIn(store, origin, ids)).then((rows) =>
      Promise.all(rows.map(putBack)),
    );
    this.#returning = Promise.all([this.#returning, returning]);
    this.#returning.catch(() => {});
    return (await returning.catch(() => []))[0];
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
   * Acknowledges the job, and gives back the operations that are left in jobs of about `size`. Those go to the front of the
   * queue or, with a delay, to the back. Their entries are stored before they are sent, so recovery finds whatever a
   * fault leaves behind, and this never rejects. A permit is never split, so call `returnToLane` first if `isWithinPermit`.
   */
  async release(size: number = this.left, delay?: number): Promise<void> {
    if (this.#isReleased) return;
    this.#isReleased = true;
    const { store, transport, retries, leaseMs, logger } = this.context;
    this.dropReadAhead();
    const now = store.clock.now();
    const pieces = this.#cutRest(Math.max(size, 1), now).map((piece) => (delay ? { ...piece, depth: 0 } : piece));
    const later = this.#locked.length > 0 ? [partOf(this.job, this.#locked, now)] : [];
    const records = [...pieces, ...later].map((piece) => recordJob(piece, now + leaseMs));
    const forget = forgetJob(this.job);
    const forgetAndAcknowledge = async (): Promise<void> => {
      await withRetries(retries, () => store.commit([forget]));
      await this.delivery.ack();
    };
    const leave = (): void => logger.debug({ job: this.job.id }, 'A job was left for recovery.');
    try {
      await withRetries(retries, () => store.commit(this.#returning ? records : [forget, ...records]));
      if (pieces.length > 0) await withRetries(retries, () => transport.send(pieces, delay));
      if (later.length > 0) await withRetries(retries, () => transport.send(later, LOCKED_PAUSE_MS));
      // A row that is being returned may be locked for long, which must keep no slot waiting.
      if (this.#returning) this.context.work.add(this.#returning.then(forgetAndAcknowledge)).catch(leave);
      else await this.delivery.ack();
    } catch {
      leave();
    }
  }

  #cutRest(size: number, now: number): Job[] {
    const pieces: Job[] = [];
    while (this.left > 0) {
      const [start, permits]: [number, number[]] = [this.#at, []];
      if (!this.job.permits) this.#at += Math.min(size, this.left);
      while (this.leftInPermit > 0 && this.#at - start < size) {
        permits.push(this.leftInPermit);
        this.#at += this.leftInPermit;
      }
      pieces.push(partOf(this.job, this.job.ids.slice(start, this.#at), now, this.job.permits && permits));
    }
    return pieces;
  }
}
