import type { DuePage, DueQuery, Entry, EntryPage, EntryQuery, Row, Store, Writer } from '@operant/core';
import {
  END_STATES,
  FLOW_PERIOD_MS,
  FLOW_WINDOW_MS,
  fitting,
  fittingRoundRobin,
  keepOf,
  type WaitlistQuery,
} from '@operant/core';
import { flatten } from 'es-toolkit';
import { shareOf, sizeLeftOut, toEntry, toRow } from './columns.ts';
import { type Database, LIMIT } from './database.ts';
import { Lanes } from './lanes.ts';
import { SqlReader } from './reader.ts';
import { SqlWriter } from './writer.ts';

const TIDY_MS = 10_000;

/** The store on PostgreSQL and on SQLite. */
export class SqlStore extends SqlWriter implements Store {
  readonly reader: SqlReader;
  readonly within: ((transaction: unknown) => Writer) | undefined;

  readonly #lanes: Lanes;
  #tidiedAt = -Infinity;

  constructor(private readonly database: Database) {
    super(database);
    this.#lanes = new Lanes(database);
    this.reader = new SqlReader(database, this.#lanes, this);
    const within = database.within?.bind(database);
    this.within = within && ((transaction): Writer => new SqlWriter(within(transaction)));
  }

  async now(): Promise<number> {
    const [row] = await this.database.query<{ now: number }>(`SELECT ${this.database.now} AS now`);
    return row?.now as number;
  }

  unpack(_id: string, text: string): Row {
    return toRow(text);
  }

  async due(query: DueQuery): Promise<DuePage> {
    const { until, limit, skipLanes, timerKinds } = query;
    const { lanes: heads, now, nextTimer } = await this.#lanes.heads('scheduled', timerKinds);
    const upTo = Math.min(now, until ?? now);
    const lanes = heads.filter(({ lane }) => !skipLanes.includes(lane));
    const due = lanes.filter(({ at }) => at <= upTo).sort((a, b) => a.at - b.at);
    const share = Math.ceil(limit / due.length);
    // One row more than its share tells when the lane's next one is due.
    const pages = await this.#lanes.fronts('scheduled', due, share + 1);
    const isTaken = (row: Row, index: number): boolean => index < share && row.shouldRunAt <= upTo;
    const times = [
      ...lanes.filter(({ at }) => at > upTo).map(({ at }) => at),
      ...pages.flatMap((page) => page.find((row, index) => !isTaken(row, index))?.shouldRunAt ?? []),
    ];
    const taken = pages.map((page) => page.filter(isTaken));
    const count = taken.reduce((sum, page) => sum + page.length, 0);
    const rows = await this.#whole(flatten(fittingRoundRobin(taken, sizeLeftOut)));
    if (rows.length === 0 && count > 0) return this.due(query);
    if (rows.length < count) times.push(0);
    return { rows, now, nextTimer, next: times.length === 0 ? null : Math.min(...times) };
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
    const rows: Row[] = [];
    for (const state of END_STATES) {
      if (rows.length >= limit) break;
      const { lanes, now } = await this.#lanes.heads(state);
      const old = lanes
        .map((head) => ({ ...head, until: now - keepOf(state, head.lane) }))
        .filter(({ at, until }) => at <= until);
      rows.push(...(await this.#lanes.fronts(state, old, Math.ceil(limit / old.length))).flat());
    }
    return this.#whole(fitting(rows.slice(0, limit), sizeLeftOut));
  }

  claims(lease?: string): Promise<Map<string, string[]>> {
    return this.#lanes.claims(lease);
  }

  async waitlists(queries: readonly WaitlistQuery[]): Promise<string[][]> {
    const sql = `SELECT rank FROM ${this.operationsTable} WHERE rank > ? AND rank < ? ORDER BY rank ${LIMIT}`;
    const fronts = await this.database.queryEach<{ rank: string }>(
      sql,
      queries.map(({ waitlist, limit }) => [`${waitlist}\t`, `${waitlist}\n`, limit]),
    );
    return fronts.map((front) => front.map(({ rank }) => rank));
  }

  async scan(
    kind: string,
    { until = Number.MAX_SAFE_INTEGER, after = { at: -1, key: '' }, limit }: EntryQuery,
  ): Promise<EntryPage> {
    const found = await this.database.query<Entry<string | null> & { size: number }>(
      `SELECT kind, key, token, at, octet_length(data) AS size, CASE WHEN octet_length(data) <= ? THEN data END AS data
       FROM ${this.entriesTable} WHERE kind = ? AND (at, key) > (?, ?) AND at <= ? ORDER BY at, key ${LIMIT}`,
      [shareOf(limit), kind, after.at, after.key, until, limit],
    );
    const taken = fitting(found, ({ size }) => size);
    const large = taken.filter(({ data }) => data === null).map(({ key }) => key);
    const whole = new Map(
      (large.length > 0 ? await this.entries(kind, large) : []).map((entry) => [entry?.key, entry]),
    );
    const entries = taken.flatMap(({ size: _, data, ...entry }) => {
      if (data !== null) return toEntry({ ...entry, data });
      // One that has moved meanwhile is no longer where the scan found it.
      const now = whole.get(entry.key);
      return now?.at === entry.at ? now : [];
    });
    return { entries, next: found.length === limit || taken.length < found.length ? taken.at(-1) : undefined };
  }

  onScheduled(listener: (at: number) => void): () => void {
    return this.database.listen(listener);
  }

  close(): Promise<void> {
    return this.database.close();
  }

  /** Leaves out the rows that have changed meanwhile. */
  async #whole(rows: Row[]): Promise<Row[]> {
    return (await this.withoutOutlines(rows)).filter((row) => row !== undefined);
  }
}
