import { realpathSync } from 'node:fs';
import { type Applied, type Changes, OperantError } from '@operant/core';
import Sqlite from 'better-sqlite3';
import type { ClaimSetChanges, Session, Value } from '../database.ts';
import { applyChanges } from './apply.ts';
import { bindable, type Statements } from './file.ts';
import type { PinnedSqlite } from './pin.ts';
import { readRows } from './take.ts';

/** A user's own connection to the store's file. It never begins, commits or rolls back: the transaction is the user's. */
export class UserTransaction implements Session, Statements {
  readonly table: Session['table'];
  readonly now: string;
  readonly inList: string;
  readonly #connection: Sqlite.Database;

  constructor(
    private readonly pinned: PinnedSqlite,
    path: string,
    store: Session,
  ) {
    this.#connection = checkConnection(pinned.tx, path);
    ({ table: this.table, now: this.now, inList: this.inList } = store);
  }

  prepare(sql: string): Sqlite.Statement {
    return this.#connection.prepare(sql).safeIntegers(false);
  }

  async query<Result>(sql: string, parameters: readonly (Value | readonly string[])[] = []): Promise<Result[]> {
    this.#checkOpen();
    return this.prepare(sql).all(bindable(parameters)) as Result[];
  }

  async rows(ids: readonly string[]): Promise<(string | null)[]> {
    this.#checkOpen();
    return readRows(this, this.table('operation_rows'), ids);
  }

  async apply(changes: Changes, claims: ClaimSetChanges): Promise<Applied> {
    this.#checkOpen();
    this.prepare('SAVEPOINT operant').run();
    let holds = false;
    try {
      holds = applyChanges(this, this.table, changes, claims);
    } finally {
      // Some errors, such as a full disk, roll the whole transaction back.
      if (this.#connection.inTransaction)
        this.#connection.exec(`${holds ? '' : 'ROLLBACK TO operant;'} RELEASE operant`);
    }
    return holds ? 'applied' : 'conflict';
  }

  /** Each read and write looks at the transaction again, since a call that was not awaited goes on after its end. */
  #checkOpen(): void {
    if (this.pinned.isOpen()) return;
    throw refusal(
      "has no open transaction, so the operation would outlive a rollback. Run db.exec('BEGIN IMMEDIATE') first, and await this call before the COMMIT. db.transaction() cannot await.",
    );
  }
}

function checkConnection(tx: unknown, path: string): Sqlite.Database {
  if (!(tx instanceof Sqlite)) {
    // Two copies of SQLite in one process do not see each other's locks.
    const isOtherCopy = typeof (tx as Partial<Sqlite.Database> | null)?.pragma === 'function';
    throw refusal(
      isOtherCopy
        ? 'is from another copy of better-sqlite3 than Operant uses, and two copies can corrupt the file. Depend on version 12, and run npm dedupe.'
        : `is not understood. On SQLite, pass a better-sqlite3 connection to ${path}.`,
    );
  }
  const [{ file = '' } = {}] = tx.pragma('database_list') as { file?: string }[];
  if (file && realpathSync(file) === realpathSync(path)) return tx;
  throw refusal(`is connected to ${file || 'memory'}, but the store is ${path}. Both must be one file.`);
}

function refusal(problem: string): OperantError {
  return new OperantError('INVALID_ARGUMENT', `tx ${problem}`);
}
