import { listedAt, mergeLanes, type Page, type PageQuery, type Row, type State } from '@operant/core';
import { ROW_OR_OUTLINE, type StoredRow, shareOf, toRow } from './columns.ts';
import { type Database, LIMIT } from './database.ts';

export interface Heads {
  /** Each lane that has operations, with the earliest of their times. */
  readonly lanes: { readonly lane: string; readonly at: number }[];
  readonly now: number;
  /** The earliest time of a timer. */
  readonly nextTimer: number | null;
}

const NEVER = Number.MAX_SAFE_INTEGER;

/** Reads along the one index of operations. Its `lane` column is the state, a colon, and the lane that core names. */
export class Lanes {
  readonly #operations: string;

  constructor(private readonly database: Database) {
    this.#operations = database.table('operations');
  }

  async heads(state: State, timerKinds: readonly string[] = []): Promise<Heads> {
    // The kinds are constants of the features, and never a user's text.
    const timers = timerKinds.map(
      (kind) => `SELECT min(at) AS at FROM ${this.database.table('entries')} WHERE kind = '${kind}'`,
    );
    const nextTimer = timers.length === 0 ? 'NULL' : `(SELECT min(at) FROM (${timers.join(' UNION ALL ')}) AS timers)`;
    const laneAfter = (lane: string): string =>
      `SELECT min(lane) FROM ${this.#operations} WHERE lane > ${lane} AND lane < '${state};'`;
    // Steps through the index from lane to lane. The last row has no lane, so there is always one with the time.
    const rows = await this.database.query<{ lane: string | null; at: number; now: number; timer: number | null }>(`
      WITH RECURSIVE heads(lane) AS (
        ${laneAfter(`'${state}:'`)} UNION ALL SELECT (${laneAfter('heads.lane')}) FROM heads WHERE lane IS NOT NULL
      )
      SELECT lane, (SELECT min(listed_at) FROM ${this.#operations} WHERE lane = heads.lane) AS at, ${this.database.now} AS now,
        ${nextTimer} AS timer
      FROM heads`);
    return {
      lanes: rows.flatMap(({ lane, at }) => (lane === null ? [] : [{ lane: lane.slice(state.length + 1), at }])),
      now: rows[0]?.now as number,
      nextTimer: rows[0]?.timer ?? null,
    };
  }

  /** The first rows of each lane, up to its time. Large ones come as outlines. */
  async fronts(state: State, lanes: readonly { lane: string; until?: number }[], limit: number): Promise<Row[][]> {
    const pages = await this.database.queryEach<StoredRow>(
      `SELECT ${ROW_OR_OUTLINE} FROM ${this.#operations} WHERE lane = ? AND listed_at <= ? ORDER BY listed_at, position ${LIMIT} ${this.database.skipLocked ?? ''}`,
      lanes.map(({ lane, until = NEVER }) => [shareOf(limit * lanes.length), `${state}:${lane}`, until, limit]),
    );
    return pages.map((page) => page.map(({ row }) => toRow(row)));
  }

  /** Large rows come as outlines. */
  async page(query: PageQuery): Promise<Page> {
    const names = (await this.heads(query.state)).lanes.map(({ lane }) => lane);
    return mergeLanes(names, query, async ({ lanes, descending, bound, limit }) => {
      const [direction, beyond, within] = descending ? ['DESC', '<', '>='] : ['ASC', '>', '<='];
      const pages = await this.database.queryEach<StoredRow>(
        `SELECT ${ROW_OR_OUTLINE} FROM ${this.#operations}
         WHERE lane = ? AND (listed_at, position) ${beyond} (?, ?) AND listed_at ${within} ?
         ORDER BY listed_at ${direction}, position ${direction} ${LIMIT}`,
        lanes.map(({ lane, mark }) => [
          shareOf(Math.max(query.limit, lanes.length)),
          `${query.state}:${lane}`,
          mark.at,
          mark.key,
          bound,
          limit,
        ]),
      );
      return pages.map((page) =>
        page.map(({ row }) => toRow(row)).map((row) => ({ row, mark: { at: listedAt(row), key: row.position } })),
      );
    });
  }

  async histogram(state: State, edges: readonly number[]): Promise<number[]> {
    const { lanes } = await this.heads(state);
    const buckets = edges.slice(1).map((end, index) => [edges[index] as number, end]);
    const found = await this.database.queryEach<{ count: number }>(
      `SELECT count(*) AS count FROM ${this.#operations} WHERE lane = ? AND listed_at >= ? AND listed_at < ?`,
      buckets.flatMap((bucket) => lanes.map(({ lane }) => [`${state}:${lane}`, ...bucket])),
    );
    return buckets.map((_, index) =>
      found.slice(index * lanes.length, (index + 1) * lanes.length).reduce((sum, [row]) => sum + (row?.count ?? 0), 0),
    );
  }

  /** The ids of running operations by lease: for one lease, or for all. */
  async claims(lease?: string): Promise<Map<string, string[]>> {
    const rows = await this.database.query<{ id: string; lease: string }>(
      `SELECT id, lease FROM ${this.#operations} WHERE ${lease ? 'lane = ?' : "lane > 'running:' AND lane < 'running;'"} ORDER BY lane, listed_at`,
      lease ? [`running:${lease}`] : [],
    );
    const claims = new Map<string, string[]>(rows.map((row) => [row.lease, []]));
    for (const row of rows) claims.get(row.lease)?.push(row.id);
    return claims;
  }
}
