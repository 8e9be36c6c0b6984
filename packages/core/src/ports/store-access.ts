import type { Row } from '../model/row.ts';
import type { RowMapper } from './read-budget.ts';
import type { Detail, Entry, Transaction, Write } from './store.ts';

/** Reads and commits on the store, or within a user's transaction. Calls that are made together share round trips. */
export interface StoreAccess {
  /** Resolves to whether all of the writes applied. False means that another write got there first. */
  commit(transaction: Transaction): Promise<boolean>;
  /** For writes that have no conditions, and need not apply together. */
  commitAll(writes: readonly Write[]): Promise<void>;
  readOne(id: string): Promise<Row | undefined>;
  /** The rows of the first of these ids: at least one, and no more than fit in the budget of a read. */
  read(ids: readonly string[], detail?: Detail): Promise<(Row | undefined)[]>;
  /** Reads any number of rows in bounded parts, and keeps of each only what `map` makes of it. */
  mapRows<T>(ids: readonly string[], map: RowMapper<T>, detail?: Detail): Promise<T[]>;
  /** `mapRows` by reference. A row is undefined if its operation is gone, even if another now has its id. */
  mapReferenced<T>(references: readonly string[], map: RowMapper<T>): Promise<T[]>;
  entry<Data>(kind: string, key: string): Promise<Entry<Data> | undefined>;
}
