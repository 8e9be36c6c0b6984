import type { DuePage, DueQuery, Entry, EntryQuery, Row, Store, Writer } from '@operant/core';
import { FLOW_PERIOD_MS, FLOW_WINDOW_MS, type LineQuery } from '@operant/core';
import { ROW, type StoredRow, toRow } from './columns.ts';
import { type Database, LIMIT } from './database.ts';
import { SqlReader } from './reader.ts';
import { SqlWriter } from './writer.ts';

const TIDY_MS = 10_000;

/** The store on PostgreSQL and on SQLite. */
export class SqlStore extends SqlWriter implements Store {
  readonly reader: SqlReader;
  readonly within: ((transaction: unknown) => Writer) | undefined;

  #tidiedAt = -Infinity;

  constructor(private readonly database: Database) {
    super(database);
    this.reader = new SqlReader(database);
    const within = database.within?.bind(database);
    this.within = within && ((transaction): Writer => new SqlWriter(within(transaction)));
  }

  async now(): Promise<number> {
    const [row] = await this.database.query<{ now: number }>(`SELECT ${this.database.now} AS now`);
    return row?.now as number;
  }

  async due({ until, limit, skipLanes }: DueQuery): Promise<DuePage> {
    const heads = await this.reader.heads();
    const now = heads[0]?.now as number;
    const upTo = Math.min(now, until ?? now);
    const lanes = heads.filter(({ lane }) => lane !== null && !skipLanes.includes(lane));
    const due = lanes.filter(({ at }) => at <= upTo);
    const share = Math.ceil(limit / due.length);
    // One row more than its share tells when the lane's next one is due.
    const sql = `SELECT ${ROW} FROM ${this.operationsTable} WHERE lane = ? ORDER BY should_run_at, position ${LIMIT}`;
    const pages = (
      await this.database.queryEach<StoredRow>(
        sql,
        due.map(({ lane }) => [lane, share + 1]),
      )
    ).map((page) => page.map(toRow));
    const isTaken = (row: Row, index: number): boolean => index < share && row.shouldRunAt <= upTo;
    const times = [
      ...lanes.filter(({ at }) => at > upTo).map(({ at }) => at),
      ...pages.flatMap((page) => page.find((row, index) => !isTaken(row, index))?.shouldRunAt ?? []),
    ];
    return {
      rows: pages.flatMap((page) => page.filter(isTaken)),
      now,
      alarm: heads[0]?.alarm ?? null,
      next: times.length === 0 ? null : Math.min(...times),
    };
  }

  /** Whoever prunes also keeps the counting tables small. */
  async expired(limit: number): Promise<Row[]> {
    if (performance.now() - this.#tidiedAt > TIDY_MS) {
      this.#tidiedAt = performance.now();
      await this.database.foldTallies?.();
      await this.database.query(
        `DELETE FROM ${this.database.table('flows')} WHERE period < (${this.database.now} - ${2 * FLOW_WINDOW_MS}) / ${FLOW_PERIOD_MS}`,
      );
    }
    return this.selectRows(`expires_at <= ? ORDER BY expires_at ${LIMIT}`, [await this.now(), limit]);
  }

  async claims(lease?: string): Promise<Map<string, string[]>> {
    const rows = await this.database.query<{ id: string; lease: string }>(
      `SELECT id, lease FROM ${this.operationsTable} WHERE state = 'running' ${lease ? 'AND lease = ?' : ''} ORDER BY listed_at`,
      lease ? [lease] : [],
    );
    const claims = new Map<string, string[]>(rows.map((row) => [row.lease, []]));
    for (const row of rows) claims.get(row.lease)?.push(row.id);
    return claims;
  }

  async lines(queries: readonly LineQuery[]): Promise<string[][]> {
    const sql = `SELECT rank FROM ${this.operationsTable} WHERE rank > ? AND rank < ? ORDER BY rank ${LIMIT}`;
    const fronts = await this.database.queryEach<{ rank: string }>(
      sql,
      queries.map(({ line, limit }) => [`${line}\t`, `${line}\n`, limit]),
    );
    return fronts.map((front) => front.map(({ rank }) => rank));
  }

  scan(
    kind: string,
    { until = Number.MAX_SAFE_INTEGER, after = { at: -1, key: '' }, limit }: EntryQuery,
  ): Promise<Entry[]> {
    return this.selectEntries(`kind = ? AND (at, key) > (?, ?) AND at <= ? ORDER BY at, key ${LIMIT}`, [
      kind,
      after.at,
      after.key,
      until,
      limit,
    ]);
  }

  onScheduled(listener: (at: number) => void): () => void {
    return this.database.listen(listener);
  }

  close(): Promise<void> {
    return this.database.close();
  }
}
