import {
  ALARMS,
  type Count,
  type Finding,
  type Flow,
  hasEnded,
  listedAt,
  type Page,
  type PageQuery,
  type Reader,
  type State,
} from '@operant/core';
import { ROW, type StoredRow, toRow } from './columns.ts';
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
      `SELECT ${ROW} FROM ${this.database.table('operations')}
       WHERE ${conditions.map(([sql]) => sql).join(' AND ')}
       ORDER BY listed_at ${direction}, position ${direction} ${LIMIT}`,
      [...conditions.flatMap(([, ...values]) => values), limit],
    );
    const items = stored.map(toRow).map((row) => ({ row, mark: { at: listedAt(row), key: row.position } }));
    return { items, next: items[limit - 1]?.mark };
  }

  counts(): Promise<Count[]> {
    return this.database.query(
      `SELECT state, queue, name, CAST(sum(count) AS bigint) AS count FROM ${this.database.table('tallies')} GROUP BY 1, 2, 3 HAVING sum(count) != 0`,
    );
  }

  flows(fromPeriod: number): Promise<Flow[]> {
    return this.database.query(
      `SELECT period, queue, CAST(sum(stored) AS bigint) AS stored, CAST(sum(ended) AS bigint) AS ended
       FROM ${this.database.table('flows')} WHERE period >= ? GROUP BY 1, 2`,
      [fromPeriod],
    );
  }

  async earliest(state: 'scheduled' | 'queued', queue: string): Promise<number> {
    if (state === 'scheduled')
      return Math.min(...(await this.heads()).filter(({ lane }) => lane?.endsWith(`:${queue}`)).map(({ at }) => at));
    const sql = `SELECT listed_at AS at FROM ${this.database.table('operations')} WHERE state = ? AND queue = ? ORDER BY listed_at LIMIT 1`;
    return (await this.database.query<{ at: number }>(sql, [state, queue]))[0]?.at ?? Infinity;
  }

  async histogram(state: State, edges: readonly number[]): Promise<number[]> {
    const bucket = `(SELECT count(*) FROM ${this.database.table('operations')} WHERE state = ? AND listed_at >= ? AND listed_at < ?)`;
    const spans = edges.slice(1).map((end, index) => [state, edges[index] as number, end]);
    const [row] = await this.database.query<object>(
      `SELECT ${spans.map((_, index) => `${bucket} AS b${index}`).join(', ')}`,
      spans.flat(),
    );
    return Object.values(row ?? {});
  }

  /** The earliest time in each lane, and of the alarms. */
  heads(): Promise<{ lane: string | null; at: number; now: number; alarm: number | null }[]> {
    const alarms = ALARMS.map(
      (kind) => `SELECT min(at) AS at FROM ${this.database.table('entries')} WHERE kind = '${kind}'`,
    );
    const operations = this.database.table('operations');
    // Steps through the index from lane to lane. The last row has no lane, so there is always one with the time.
    return this.database.query(`
      WITH RECURSIVE heads(lane) AS (
        SELECT min(lane) FROM ${operations} WHERE lane IS NOT NULL
        UNION ALL
        SELECT (SELECT min(lane) FROM ${operations} WHERE lane > heads.lane) FROM heads WHERE lane IS NOT NULL
      )
      SELECT lane, (SELECT min(should_run_at) FROM ${operations} WHERE lane = heads.lane) AS at, ${this.database.now} AS now,
        (SELECT min(at) FROM (${alarms.join(' UNION ALL ')}) AS alarms) AS alarm
      FROM heads`);
  }

  diagnose(): Promise<Finding[]> {
    return this.database.diagnose();
  }
}
