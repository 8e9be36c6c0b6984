import type { Row } from '../state/row.ts';
import { type Clock, StoreClock } from '../time/clock.ts';
import { Access, BATCH_WRITES, sharedReads } from './access.ts';
import { Amendment, type Decide } from './amendment.ts';
import type { Entry, Packed, Store } from './contract.ts';
import type { Persistence } from './persistence.ts';

/** The store as the rest of core uses it: with its clock at hand, and with calls sharing round trips. */
export class StoreClient extends Access {
  readonly clock: Clock;
  readonly #packed = sharedReads((ids) => this.store.readPacked(ids));

  constructor(
    readonly store: Store,
    clock?: Clock,
  ) {
    super(store);
    this.clock = clock ?? new StoreClock(() => store.now());
  }

  /** For `store.unpack`. */
  readPacked(ids: readonly string[]): Promise<(Packed | null)[]> {
    return this.#packed.add(ids);
  }

  /** Walks the entries of a kind, in order, a page at a time. */
  async *scan<Data>(kind: string, until?: number): AsyncGenerator<Entry<Data>[]> {
    let after: Entry | undefined;
    do {
      const page = await this.store.scan(kind, { until, after, limit: BATCH_WRITES / 4 });
      if (page.length > 0) yield page as Entry<Data>[];
      after = page[BATCH_WRITES / 4 - 1];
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
