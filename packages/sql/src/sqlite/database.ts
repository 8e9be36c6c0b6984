import { checkFormat, type Finding, finding, Tally } from '@operant/core';
import type { Database, Statement, Value } from '../database.ts';
import { identifierOf, MIGRATIONS, upgradeFrom } from '../schema.ts';
import { SQLITE_NOW, SqliteFile } from './file.ts';

export class SqliteDatabase implements Database {
  readonly inList = 'IN (SELECT value FROM json_each(?))';
  /** Calls run on this thread, so a second would overlap with nothing and only double the syncs. */
  readonly commitsAtOnce = 1;
  readonly #listeners = new Set<(at: number) => void>();

  private constructor(
    private readonly file: SqliteFile,
    private readonly prefix: string,
    readonly now: string = SQLITE_NOW,
  ) {}

  static async open(path: string, namespace: string): Promise<SqliteDatabase> {
    const database = new SqliteDatabase(await SqliteFile.open(path, 'FULL'), identifierOf(namespace));
    await database.file.setUp(() => database.#migrate());
    return database;
  }

  /** For the test kit, whose clock is the test's. */
  static inMemory(now: () => number): SqliteDatabase {
    const database = new SqliteDatabase(SqliteFile.inMemory(), 'operant', 'test_now()');
    database.file.connection.function('test_now', now);
    database.#migrate();
    return database;
  }

  get isInMemory(): boolean {
    return this.file.connection.memory;
  }

  table(name: string): string {
    return `${this.prefix}_${name}`;
  }

  query<Result>(sql: string, parameters: readonly (Value | readonly string[])[] = []): Promise<Result[]> {
    const values = parameters.map((value) => (Array.isArray(value) ? JSON.stringify(value) : value));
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

  write(statements: readonly Statement[], keep?: (applied: boolean[][]) => boolean): Promise<boolean[][]> {
    const { file } = this;
    const run = (): boolean[][] => {
      const applied = statements.map((statement) => {
        const prepared = file.prepare(this.#sqlOf(statement));
        const { verb, keys, columns, writes } = statement;
        // An update names its keys last.
        const lists = (verb === 'update' ? [...columns, ...keys] : [...keys, ...columns]).map(({ values }) => values);
        return writes.map((_, row) => prepared.run(...lists.map((list) => list[row])).changes > 0);
      });
      if (keep && !keep(applied)) file.prepare('ROLLBACK').run();
      else this.#count(statements, applied);
      return applied;
    };
    return file.call(() => file.transaction(run));
  }

  announce(at: number): undefined {
    for (const listener of this.#listeners) listener(at);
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
        row?.mode !== 'wal' && 'Put the file on a local disk, where WAL mode works.',
      ),
    ];
  }

  async close(): Promise<void> {
    this.file.close();
  }

  #count(statements: readonly Statement[], applied: boolean[][]): void {
    const tally = new Tally();
    for (const [s, { writes }] of statements.entries()) {
      writes.forEach((write, w) => {
        if (write.kind === undefined && applied[s]?.[w]) tally.add(write, 1);
      });
    }
    const counts = `INSERT INTO ${this.table('tallies')} VALUES (:state, :queue, :name, :count) ON CONFLICT DO UPDATE SET count = count + :count`;
    const flows = `INSERT INTO ${this.table('flows')} VALUES (:period, :queue, :stored, :ended) ON CONFLICT DO UPDATE SET stored = stored + :stored, ended = ended + :ended`;
    for (const count of tally.counts) this.file.prepare(counts).run(count);
    for (const flow of tally.flows) this.file.prepare(flows).run(flow);
  }

  #migrate(): void {
    const { file } = this;
    const isCurrent = (format: number): boolean => {
      checkFormat(format, MIGRATIONS.length);
      return format === MIGRATIONS.length;
    };
    if (isCurrent(this.#format())) return;
    file.transaction(() => {
      const format = this.#format();
      const name = (suffix: string): string => this.table(suffix);
      if (!isCurrent(format))
        file.connection.exec(upgradeFrom(format, { table: name, index: name, key: 'text', dialect: 'sqlite' }));
    });
  }

  #format(): number {
    if (!this.file.prepare('SELECT 1 FROM sqlite_schema WHERE name = ?').get(this.table('format'))) return 0;
    return this.file
      .prepare(`SELECT version FROM ${this.table('format')}`)
      .pluck()
      .get() as number;
  }

  #sqlOf({ verb, table, keys, columns: values }: Statement): string {
    const names = [...keys, ...values].map(({ name }) => name);
    const assign = (columns: Statement['keys'], glue: string): string =>
      columns.map(({ name }) => `${name} = ?`).join(glue);
    if (verb === 'update')
      return `UPDATE ${this.table(table)} SET ${assign(values, ', ')} WHERE ${assign(keys, ' AND ')}`;
    if (verb === 'delete') return `DELETE FROM ${this.table(table)} WHERE ${assign(keys, ' AND ')}`;
    const into = `INTO ${this.table(table)} (${names.join(', ')}) VALUES (${names.map(() => '?').join(', ')})`;
    return verb === 'insert' ? `INSERT ${into} ON CONFLICT DO NOTHING` : `REPLACE ${into}`;
  }
}
