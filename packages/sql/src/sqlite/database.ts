import type { Applied, Changes, DuePage } from '@operant/core';
import { type Finding, finding } from '@operant/core';
import type { ClaimSetChanges, Database, Session, SqlTakeQuery, Value } from '../database.ts';
import { RENAMED_TABLES } from '../format-2.ts';
import { selectFoldedCounters } from '../schema.ts';
import { applyChanges } from './apply.ts';
import { bindable, SQLITE_NOW, type SqliteFile } from './file.ts';
import type { PinnedSqlite } from './pin.ts';
import { scrub } from './scrub.ts';
import { readRows, takeDue } from './take.ts';
import { UserTransaction } from './user-transaction.ts';

export class SqliteDatabase implements Database {
  readonly inList = 'IN (SELECT value FROM json_each(?))';
  /** Calls run on this thread, so a second would overlap with nothing and only double the syncs. */
  readonly commitsAtOnce = 1;
  readonly within: Database['within'];
  readonly #listeners = new Set<(at: number) => void>();

  constructor(
    readonly file: SqliteFile,
    readonly prefix: string,
    readonly now: string = SQLITE_NOW,
  ) {
    // No other connection can reach a database in memory.
    this.within = this.isInMemory
      ? undefined
      : (pinned): Session => new UserTransaction(pinned as PinnedSqlite, file.path, this);
  }

  get isInMemory(): boolean {
    return this.file.connection.memory;
  }

  readonly table = (name: string): string => `${this.prefix}_${name}${name in RENAMED_TABLES ? '_3' : ''}`;

  query<Result>(sql: string, parameters: readonly (Value | readonly string[])[] = []): Promise<Result[]> {
    const values = bindable(parameters);
    return this.file.call(() => {
      const statement = this.file.prepare(sql);
      if (statement.reader) return statement.all(values) as Result[];
      statement.run(values);
      return [];
    });
  }

  queryEach<Result>(sql: string, lists: readonly (readonly Value[])[]): Promise<Result[][]> {
    return this.file.call(() => lists.map((list) => this.file.prepare(sql).all(list) as Result[]));
  }

  rows(ids: readonly string[]): Promise<(string | null)[]> {
    return this.file.call(() => readRows(this.file, this.table('operation_rows'), ids));
  }

  async apply(changes: Changes, claims: ClaimSetChanges): Promise<Applied> {
    const { file } = this;
    const applyOrRollBack = (): boolean => {
      const holds = applyChanges(file, this.table, changes, claims);
      if (!holds) file.prepare('ROLLBACK').run();
      return holds;
    };
    if (!(await file.call(() => file.transaction(applyOrRollBack)))) return 'conflict';
    if (changes.hint < Infinity) for (const listener of this.#listeners) listener(changes.hint);
    return 'applied';
  }

  take(query: SqlTakeQuery): Promise<DuePage> {
    const { file } = this;
    return file.call(() =>
      takeDue(file, this.table, file.prepare(`SELECT ${this.now}`).pluck().get() as number, query),
    );
  }

  foldCounters(firstPeriodKept: number): Promise<void> {
    const { file } = this;
    const table = this.table('counters');
    const fold = (): void => {
      const folded = file.prepare(selectFoldedCounters(table)).raw().all(firstPeriodKept) as Value[][];
      file.prepare(`DELETE FROM ${table}`).run();
      for (const row of folded) file.prepare(`INSERT INTO ${table} VALUES (${row.map(() => '?').join(', ')})`).run(row);
    };
    // An idle Operator should not write.
    const hasOld = (): unknown =>
      file.prepare(`SELECT 1 FROM ${table} WHERE period BETWEEN 1 AND ? - 1`).get(firstPeriodKept);
    return file.call(() => void (hasOld() && file.transaction(fold)));
  }

  listen(listener: (at: number) => void): () => void {
    this.#listeners.add(listener);
    const unwatch = this.file.watch(() => listener(0));
    return () => {
      this.#listeners.delete(listener);
      unwatch();
    };
  }

  async diagnose(): Promise<Finding[]> {
    const [row] = await this.query<{ version: string; mode: string }>(
      'SELECT sqlite_version() AS version, journal_mode AS mode FROM pragma_journal_mode',
    );
    return [
      finding('store connection', `Opened the SQLite file ${this.file.path}.`),
      finding('store version', `SQLite ${row?.version}.`),
      finding(
        'persistence',
        `Every commit is synced, in ${row?.mode} mode.`,
        row?.mode !== 'wal' &&
          'WAL mode is faster. On a local disk, run PRAGMA journal_mode = WAL once, and PRAGMA synchronous = FULL on each of your own connections.',
      ),
    ];
  }

  scrub(): Promise<string | undefined> {
    return scrub(this.file);
  }

  async close(): Promise<void> {
    this.file.close();
  }
}
