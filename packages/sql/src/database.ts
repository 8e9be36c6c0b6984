import type { Finding, Write } from '@operant/core';

export type Value = string | number | null;
export type Table = 'operations' | 'entries' | 'tallies' | 'flows';

/** This LIMIT is hidden from PostgreSQL's planner, which then reads along the index even when stale statistics suggest sorting everything. */
export const LIMIT = 'LIMIT (SELECT CAST(? AS bigint))';

export interface Column {
  readonly name: string;
  readonly type: 'text' | 'bigint' | 'integer';
  /** One for each row. */
  readonly values: readonly Value[];
}

/**
 * Many rows written the same way.
 *
 *   insert   applies where the keys are free
 *   upsert   always applies
 *   update   applies where all the keys match; the expected token is one of them
 *   delete   the same
 */
export interface Statement {
  readonly verb: 'insert' | 'upsert' | 'update' | 'delete';
  readonly table: Table;
  readonly keys: readonly Column[];
  readonly columns: readonly Column[];
  /** One for each row. */
  readonly writes: readonly Write[];
}

/** What differs between PostgreSQL and SQLite. Queries are written once, with `?` for parameters. */
export interface Session {
  /** The table's name in this namespace, quoted. */
  table(name: Table): string;
  readonly commitsAtOnce?: number;
  readonly isInMemory?: boolean;
  /** An expression for the present time, in milliseconds. */
  readonly now: string;
  /** Follows a column, and tests it against one parameter that is a list of texts. */
  readonly inList: string;
  query<Result>(sql: string, parameters?: readonly (Value | readonly string[])[]): Promise<Result[]>;
  /**
   * Runs statements in one transaction, and resolves to whether each row applied. It is rolled back unless `keep`,
   * if there is one, accepts the outcome. With 'locked', another transaction holds one of the rows, and nothing applied.
   */
  write(statements: readonly Statement[], keep?: (applied: boolean[][]) => boolean): Promise<boolean[][] | 'locked'>;
  /** Tells listeners that work due at that time was written. */
  announce(at: number): Promise<void> | undefined;
}

export interface Database extends Session {
  /** Runs one query for each list of parameters, in one call. */
  queryEach<Result>(sql: string, lists: readonly (readonly Value[])[]): Promise<Result[][]>;
  /** Ends a query, and makes it pass over rows that another transaction holds, where that is worth its cost. */
  readonly skipLocked?: string;
  listen(listener: (at: number) => void): () => void;
  /** The same database, through a user's transaction. */
  within?(transaction: unknown): Session;
  /** Folds `tallies` together, where they are only appended to. */
  foldTallies?(): Promise<void>;
  diagnose(): Promise<Finding[]>;
  close(): Promise<void>;
}
