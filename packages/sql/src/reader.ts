import {
  type Count,
  type Finding,
  FLOW_WINDOW_MS,
  type Flow,
  hasEnded,
  listedAt,
  type Page,
  type PageQuery,
  PENDING,
  type Reader,
} from '@operant/core';
import { ROW_COLUMNS, type StoredRow, toRow } from './columns.ts';
import { type Database, LIMIT, type Value } from './database.ts';

export class SqlReader implements Reader {
  constructor(private readonly database: Database) {}

  /** Reads along one index and leaves other filters to the caller, so the work of a call is bounded by `limit`. */
  async page({ state, after, limit, from, to }: PageQuery): Promise<Page> {
    const [direction, beyond] = hasEnded(state) ? ['DESC', '<'] : ['ASC', '>'];
    const conditions: [string, ...Value[]][] = [['state = ?', state]];
    if (after) conditions.push([`(listed_at, position) ${beyond} (?, ?)`, after.at, after.key]);
    if (from !== undefined) conditions.push(['listed_at >= ?', from]);
    if (to !== undefined) conditions.push(['listed_at <= ?', to]);
    const stored = await this.database.query<StoredRow>(
      `SELECT ${ROW_COLUMNS} FROM ${this.database.table('operations')}
       WHERE ${conditions.map(([sql]) => sql).join(' AND ')}
       ORDER BY listed_at ${direction}, position ${direction} ${LIMIT}`,
      [...conditions.flatMap(([, ...values]) => values), limit],
    );
    const items = stored.map(toRow).map((row) => ({ row, mark: { at: listedAt(row), key: row.position } }));
    return { items, next: items[limit - 1]?.mark };
  }

  counts(): Promise<Count[]> {
    return this.database.query(
      `SELECT state, queue, name, count(*) AS count FROM ${this.database.table('operations')} GROUP BY state, queue, name`,
    );
  }

  async pending(queue: string, enough: number): Promise<number> {
    const [row] = await this.database.query<{ count: number }>(
      `SELECT count(*) AS count FROM (
         SELECT 1 FROM ${this.database.table('operations')} WHERE state ${this.database.inList} AND queue = ? LIMIT ?
       ) AS pending`,
      [PENDING, queue, enough],
    );
    return row?.count ?? 0;
  }

  flows(now: number): Promise<Flow[]> {
    return this.database.query(
      `SELECT queue, count(*) FILTER (WHERE created_at > ?) AS stored, count(*) FILTER (WHERE finished_at > ?) AS ended,
         min(should_run_at) FILTER (WHERE state IN ('scheduled', 'queued')) AS earliest
       FROM ${this.database.table('operations')} GROUP BY queue`,
      [now - FLOW_WINDOW_MS, now - FLOW_WINDOW_MS],
    );
  }

  diagnose(): Promise<Finding[]> {
    return this.database.diagnose();
  }
}
