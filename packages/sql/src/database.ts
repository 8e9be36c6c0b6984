import type { Applied, Changes, DuePage, Finding, Storage, StorageWriter, TakeClaim, TakeQuery } from '@operant/core';

export type Value = string | number | null;

/** This LIMIT is hidden from PostgreSQL's planner, which then reads along the index even when stale statistics suggest sorting everything. */
export const LIMIT = 'LIMIT (SELECT CAST(? AS bigint))';

/** What a batch does to the table `claims`. The key of a set is its lease, a slash and a token. */
export interface ClaimSetChanges {
  readonly added: { readonly keys: string[]; readonly ids: string[] };
  readonly removed: string[];
}

export interface SqlTakeClaim extends TakeClaim {
  /** The key of the set of claims that is to list the row. */
  readonly setKey: string;
}

export interface SqlTakeQuery extends TakeQuery {
  readonly claim?: SqlTakeClaim | undefined;
}

/** What differs between PostgreSQL and SQLite. Reads are written once, with `?` for parameters. */
export interface Session {
  /** The table's name in this namespace. */
  table(name: string): string;
  readonly commitsAtOnce?: number;
  readonly isInMemory?: boolean;
  /** An expression for the present time, in milliseconds. */
  readonly now: string;
  /** Follows a column, and tests it against one parameter that is a list of texts. */
  readonly inList: string;
  query<Result>(sql: string, parameters?: readonly (Value | readonly string[])[]): Promise<Result[]>;
  rows: StorageWriter['rows'];
  /** Applies all of the changes, or none. */
  apply(changes: Changes, claims: ClaimSetChanges): Promise<Applied>;
}

export interface Database extends Session, Pick<Storage, 'oldTransaction' | 'scrub'> {
  /** Runs one query for each list of parameters, in one call. */
  queryEach<Result>(sql: string, lists: readonly (readonly Value[])[]): Promise<Result[][]>;
  take(query: SqlTakeQuery): Promise<DuePage>;
  listen(listener: (at: number) => void): () => void;
  /** The same database, through a user's transaction. */
  within?(pinned: unknown): Session;
  /** Sums the rows of `counters` together. Those of periods before this one go into period 0. */
  foldCounters(firstPeriodKept: number): Promise<void>;
  diagnose(): Promise<Finding[]>;
  close(): Promise<void>;
}
