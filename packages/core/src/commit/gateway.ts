import { type Clock, StoreClock } from '../base/time/clock.ts';
import type { Row } from '../model/row.ts';
import type { Detail, DueTimes, Entry, Mark, Packed, Store, Transaction } from '../ports/store.ts';
import { BatchedAccess, type CommitHooks } from './access.ts';
import { BATCH_WRITES, sharedReads } from './batching.ts';
import { type Commit, ifLocked } from './locks.ts';
import type { Retries } from './retries.ts';
import { type Conclude, type Decide, RowUpdate } from './row-update.ts';

/** The store as the rest of core uses it: with its clock at hand, and with calls that share round trips. */
export class StoreGateway extends BatchedAccess {
  readonly clock: Clock;
  /** Like `read`, for rows that are about to run. It gives them for `driver.unpack`. */
  readonly readPacked: (ids: readonly string[]) => Promise<(Packed | null)[]>;
  #noWait: StoreGateway | undefined;

  /**
   * `driver` is the store itself, for the calls that are not batched. `detailToRun` says how much is read of
   * a row that is about to run, which depends on whether any listener wants its history.
   */
  constructor(
    readonly driver: Store,
    hooks: CommitHooks,
    clock?: Clock,
    readonly detailToRun: () => Detail = () => 'bare',
  ) {
    super(driver, hooks);
    this.readPacked = sharedReads((ids) => driver.readPacked(ids, detailToRun()), driver.isInMemory);
    this.clock = clock ?? new StoreClock(() => driver.now());
  }

  /** The same store, whose commits reject at once if a record is locked. `isLocked` recognises that error. */
  get noWait(): StoreGateway {
    this.#noWait ??= new NoWaitGateway(this);
    return this.#noWait;
  }

  /** Treats a locked record as a lost race. */
  commitUnlessLocked(transaction: Transaction): Promise<boolean> {
    return this.noWait.commit(transaction).catch(ifLocked(() => false));
  }

  /**
   * Writes what `decide` makes of a row. After a lost race it reads the row and decides again. Resolves to the row
   * written, or to undefined once `decide` declines. With `retries` it goes on through errors of the store.
   */
  update(row: Row, decide: Decide, retries?: Retries, conclude?: Conclude): Promise<Row | undefined> {
    return new Promise((resolve, reject) => new RowUpdate(this, decide, retries, conclude, resolve, reject).tryOn(row));
  }

  /** The entries of a kind, in order, a page at a time. */
  async *scan<Data>(kind: string, until?: number): AsyncGenerator<Entry<Data>[]> {
    let after: Mark | undefined;
    do {
      const { entries, next } = await this.driver.scan(kind, { until, after, limit: BATCH_WRITES / 4 });
      if (entries.length > 0) yield entries as Entry<Data>[];
      after = next;
    } while (after);
  }

  /** For kinds that have few entries. */
  async all<Data>(kind: string): Promise<Entry<Data>[]> {
    const entries: Entry<Data>[] = [];
    for await (const page of this.scan<Data>(kind)) entries.push(...page);
    return entries;
  }

  /** The store's time, and when the next operation and the next timer of these kinds fall due. */
  nextDue(timerKinds: readonly string[] = []): Promise<DueTimes> {
    return this.driver.takeDue({ until: -1, limit: 0, skipLanes: [], timerKinds, leaseMs: 0 });
  }

  /** Reads the store's clock again, if the last reading is too old to trust. */
  async refreshClock(): Promise<void> {
    if (this.clock.stale) await this.clock.sync();
  }
}

class NoWaitGateway extends StoreGateway {
  constructor(private readonly inner: StoreGateway) {
    super(inner.driver, inner.hooks, inner.clock, inner.detailToRun);
  }

  override submit(call: Commit): void {
    call.noWait = true;
    this.inner.submit(call);
  }
}
