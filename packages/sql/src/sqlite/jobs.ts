import type { Finding, Job, Transport } from '@operant/core';
import { finding, rankOf } from '@operant/core';
import { identifierOf } from '../identifier.ts';
import type { JobTable } from '../transport.ts';
import { SqlTransport } from '../transport.ts';
import { SqliteDatabase } from './database.ts';
import { SQLITE_NOW, SqliteFile } from './file.ts';

/** A transport may lose jobs, so it has a connection of its own whose writes do not wait for the disk. */
export async function openSqliteTransport(path: string, namespace: string, lease: number): Promise<Transport> {
  const file = await SqliteFile.open(path, 'NORMAL');
  const jobs = new SqliteJobs(new SqliteDatabase(file, identifierOf(namespace)), lease);
  const table = jobs.table('jobs');
  await file.setUp(() =>
    file.connection.exec(`
      CREATE TABLE IF NOT EXISTS ${table} (
        sequence integer PRIMARY KEY,
        id text NOT NULL UNIQUE,
        queue text NOT NULL,
        rank integer NOT NULL,
        hidden_until integer NOT NULL,
        job text NOT NULL
      );
      CREATE INDEX IF NOT EXISTS ${table}_ranked ON ${table} (queue, rank, sequence, hidden_until);`),
  );
  return new SqlTransport(jobs);
}

class SqliteJobs implements JobTable {
  readonly now = SQLITE_NOW;
  readonly listTable = 'json_each(?)';
  readonly inList: string;
  readonly table: JobTable['table'];
  readonly query: JobTable['query'];
  readonly #file: SqliteFile;
  #listener: ((queue: string) => void) | undefined;

  constructor(
    database: SqliteDatabase,
    private readonly lease: number,
  ) {
    this.#file = database.file;
    this.inList = database.inList;
    this.table = database.table;
    this.query = database.query.bind(database);
  }

  async insert(jobs: readonly Job[], delay: number): Promise<void> {
    const file = this.#file;
    const sql = `INSERT INTO ${this.table('jobs')} (id, queue, rank, hidden_until, job) VALUES (?, ?, ?, ${SQLITE_NOW} + ?, ?) ON CONFLICT DO NOTHING`;
    await file.call(() =>
      file.transaction(() => {
        for (const job of jobs) file.prepare(sql).run(job.id, job.queue, rankOf(job), delay, JSON.stringify(job));
      }),
    );
    for (const { queue } of jobs) this.#listener?.(queue);
  }

  take(queue: string, max: number, acknowledged: readonly string[]): Promise<{ job: Job }[]> {
    const [file, table] = [this.#file, this.table('jobs')];
    const sql = `SELECT job FROM ${table} WHERE queue = ? AND hidden_until <= ${SQLITE_NOW} ORDER BY rank, sequence LIMIT ?`;
    const visible = (count: number): Job[] =>
      (file.prepare(sql).pluck().all(queue, count) as string[]).map((text) => JSON.parse(text));
    const takeAll = (): { job: Job }[] => {
      for (const id of acknowledged) file.prepare(`DELETE FROM ${table} WHERE id = ?`).run(id);
      return visible(max).map((job) => {
        file.prepare(`UPDATE ${table} SET hidden_until = ${SQLITE_NOW} + ? WHERE id = ?`).run(this.lease, job.id);
        return { job };
      });
    };
    // An idle worker only reads, and leaves the write lock to others.
    return file.call(() => (acknowledged.length + visible(1).length > 0 ? file.transaction(takeAll) : []));
  }

  listen(listener: (queue: string | undefined) => void): () => void {
    this.#listener = listener;
    return this.#file.watch(() => listener(undefined));
  }

  async diagnose(): Promise<Finding[]> {
    return [finding('transport connection', `Jobs travel in a table of ${this.#file.path}.`)];
  }

  async close(): Promise<void> {
    this.#file.close();
  }
}
