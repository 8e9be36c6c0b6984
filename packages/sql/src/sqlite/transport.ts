import {
  type Consumer,
  type Delivery,
  type Finding,
  finding,
  type Job,
  jittered,
  rankOf,
  type Transport,
} from '@operant/core';
import { identifierOf } from '../schema.ts';
import { SQLITE_NOW, SqliteFile } from './file.ts';

const WAIT_MS = 1000;

/**
 * Carries jobs in a table. A taken job stays there, hidden for a lease, until it is acknowledged.
 * A transport may lose jobs, so its writes do not wait for the disk.
 */
export class SqliteTransport implements Transport {
  readonly #waiters = new Set<() => void>();

  private constructor(
    private readonly file: SqliteFile,
    private readonly table: string,
    private readonly lease: number,
  ) {}

  static async open(path: string, namespace: string, lease: number): Promise<SqliteTransport> {
    const file = await SqliteFile.open(path, 'NORMAL');
    const table = `${identifierOf(namespace)}_jobs`;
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
    return new SqliteTransport(file, table, lease);
  }

  async send(jobs: readonly Job[], delay = 0): Promise<void> {
    const { file } = this;
    const sql = `INSERT INTO ${this.table} (id, queue, rank, hidden_until, job) VALUES (?, ?, ?, ${SQLITE_NOW} + ?, ?) ON CONFLICT DO NOTHING`;
    await file.call(() =>
      file.transaction(() => {
        for (const job of jobs) file.prepare(sql).run(job.id, job.queue, rankOf(job), delay, JSON.stringify(job));
      }),
    );
    for (const wake of this.#waiters) wake();
  }

  async holds(_queue: string, ids: readonly string[]): Promise<boolean[]> {
    const sql = `SELECT id FROM ${this.table} WHERE id IN (SELECT value FROM json_each(?))`;
    const held = new Set(await this.file.call(() => this.file.prepare(sql).pluck().all(JSON.stringify(ids))));
    return ids.map((id) => held.has(id));
  }

  consume(queue: string): Consumer {
    let changed = true;
    let resume: (() => void) | undefined;
    const wake = (): void => {
      changed = true;
      resume?.();
    };
    this.#waiters.add(wake);
    const unwatch = this.file.watch(wake);
    return {
      take: (max) => {
        changed = false;
        return this.file.call(() => this.#take(queue, max));
      },
      wait: async () => {
        if (changed) return;
        // Without the jitter, a worker that has put a job off would always be the first to meet it again.
        const timer = setTimeout(wake, jittered(WAIT_MS));
        await new Promise<void>((resolve) => {
          resume = resolve;
        });
        clearTimeout(timer);
      },
      close: async () => {
        this.#waiters.delete(wake);
        unwatch();
        wake();
      },
    };
  }

  async diagnose(): Promise<Finding[]> {
    return [finding('transport connection', `Jobs travel in a table of ${this.file.path}.`)];
  }

  async close(): Promise<void> {
    this.file.close();
  }

  #take(queue: string, max: number): Delivery[] {
    const { file, table } = this;
    const visible = file
      .prepare(
        `SELECT job FROM ${table} WHERE queue = ? AND hidden_until <= ${SQLITE_NOW} ORDER BY rank, sequence LIMIT ?`,
      )
      .pluck();
    // An idle worker only reads, and leaves the write lock to others.
    if (visible.get(queue, 1) === undefined) return [];
    return file.transaction(() =>
      visible.all(queue, max).map((text) => {
        const job = JSON.parse(text as string) as Job;
        file.prepare(`UPDATE ${table} SET hidden_until = ${SQLITE_NOW} + ? WHERE id = ?`).run(this.lease, job.id);
        const remove = (): void => void file.prepare(`DELETE FROM ${table} WHERE id = ?`).run(job.id);
        return { job, ack: () => file.call(remove) };
      }),
    );
  }
}
