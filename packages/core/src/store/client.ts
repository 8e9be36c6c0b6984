import type { Row } from '../state/row.ts';
import { type Clock, StoreClock } from '../time/clock.ts';
import { Access, BATCH_WRITES, sharedReads } from './access.ts';
import { Amendment, type Decide } from './amendment.ts';
import type { Entry, Group, Mark, Packed, Store } from './contract.ts';
import { type Commit, ifLocked } from './locks.ts';
import type { Persistence } from './persistence.ts';

/** The store as the rest of core uses it: with its clock at hand, and with calls sharing round trips. */
export class StoreClient extends Access {
  readonly clock: Clock;
  #impatient: StoreClient | undefined;
  /** `readSome`, for `store.unpack`. */
  readonly readPacked: (ids: readonly string[]) => Promise<(Packed | null)[]>;

  constructor(
    readonly store: Store,
    clock?: Clock,
  ) {
    super(store);
    this.readPacked = sharedReads((ids) => store.readPacked(ids), store.isInMemory);
    this.clock = clock ?? new StoreClock(() => store.now());
  }

  /** The same store, whose commits do not wait for a record that is locked. `isLocked` knows their error. */
  get impatient(): StoreClient {
    this.#impatient ??= new ImpatientClient(this);
    return this.#impatient;
  }

  /** Takes a locked record for a lost race. */
  commitUnlessLocked(group: Group): Promise<boolean> {
    return this.impatient.commit(group).catch(ifLocked(() => false));
  }

  /** Walks the entries of a kind, in order, a page at a time. */
  async *scan<Data>(kind: string, until?: number): AsyncGenerator<Entry<Data>[]> {
    let after: Mark | undefined;
    do {
      const { entries, next } = await this.store.scan(kind, { until, after, limit: BATCH_WRITES / 4 });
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

  /**
   * Writes what `decide` makes of a row. After a lost race it reads the row and decides again.
   * Resolves to the row written, or to undefined once `decide` declines.
   * With `persistence`, store errors are retried until it gives up; the token makes that safe.
   */
  amend(row: Row, decide: Decide, persistence?: Persistence): Promise<Row | undefined> {
    return new Promise((resolve, reject) => new Amendment(this, decide, persistence, resolve, reject).tryOn(row));
  }
}

class ImpatientClient extends StoreClient {
  constructor(private readonly client: StoreClient) {
    super(client.store, client.clock);
  }

  override submit(call: Commit): void {
    call.isImpatient = true;
    this.client.submit(call);
  }
}
