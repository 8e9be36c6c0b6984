import type {
  Count,
  DuePage,
  Entry,
  EntryPage,
  EntryQuery,
  Finding,
  Flow,
  IdPage,
  LaneQuery,
  Mark,
  OldTransaction,
  State,
  Storage,
  StorageWriter,
  TakeQuery,
  TermRange,
} from '@operant/core';
import {
  defined,
  FLOW_PERIOD_MS,
  FLOW_WINDOW_MS,
  fitting,
  IDS_IN_A_PAGE,
  MOST_COUNTED,
  READ_BYTES,
  STATES,
} from '@operant/core';
import { chunk, partition, sumBy } from 'es-toolkit';
import { newSetKey, readClaims } from './claim-sets.ts';
import type { Database } from './database.ts';
import { LIMIT } from './database.ts';
import { indexTableOf, laneName, selectScheduledLanes } from './schema.ts';
import { SqlWriter, toEntry } from './writer.ts';

const FOLD_MS = 5000;

/** The storage on PostgreSQL and on SQLite. `schema.ts` lists the tables. */
export class SqlStorage extends SqlWriter implements Storage {
  readonly within: Storage['within'];
  #foldedAt = -Infinity;

  constructor(private readonly database: Database) {
    super(database);
    const within = database.within?.bind(database);
    this.within = within && ((transaction): StorageWriter => new SqlWriter(within(transaction)));
  }

  async now(): Promise<number> {
    const [row] = await this.database.query<{ now: number }>(`SELECT ${this.database.now} AS now`);
    return defined(row).now;
  }

  async take(query: TakeQuery): Promise<DuePage> {
    const claim = query.claim && { setKey: newSetKey(query.claim.lease), ...query.claim };
    const page = await this.database.take({ ...query, claim });
    if (claim && page.claimed) this.claimSets.note(claim.setKey, claim.lease, page.now, 1);
    return page;
  }

  claims(lease?: string): Promise<Map<string, string[]>> {
    return readClaims(this.database, lease);
  }

  async terms(ranges: readonly TermRange[]): Promise<string[][]> {
    const read = async (direction: string, some: readonly TermRange[]): Promise<{ term: string }[][]> => {
      const sql = `SELECT term FROM ${this.database.table('terms')} WHERE term > ? AND term < ? ORDER BY term ${direction} ${LIMIT}`;
      return (
        await this.database.queryEach<{ term: string }>(
          sql,
          some.map(({ after, before, limit }) => [after, before, limit]),
        )
      ).reverse();
    };
    const [descending, ascending] = partition(ranges, (range) => !!range.descending);
    const [down, up] = await Promise.all([read('DESC', descending), read('ASC', ascending)]);
    return ranges.map((range) => defined((range.descending ? down : up).pop()).map(({ term }) => term));
  }

  async scheduledLanes(): Promise<string[]> {
    const rows = await this.database.query<{ lane: string }>(
      selectScheduledLanes(this.database.table('pending_index')),
    );
    return rows.map(({ lane }) => lane.slice(1));
  }

  range(state: State, { lanes, descending, bound, limit }: LaneQuery): Promise<Mark[][]> {
    const [direction, beyond, within] = descending ? ['DESC', '<', '>='] : ['ASC', '>', '<='];
    return this.database.queryEach<Mark>(
      `SELECT at, reference AS key FROM ${this.database.table(indexTableOf(state))}
       WHERE lane = ? AND (at, reference) ${beyond} (?, ?) AND at ${within} ?
       ORDER BY at ${direction}, reference ${direction} ${LIMIT}`,
      lanes.map(({ lane, mark }) => [laneName(state, lane), mark.at, mark.key, bound, limit]),
    );
  }

  async histogram(state: State, lanes: readonly string[], edges: readonly number[]): Promise<number[]> {
    const buckets = edges.slice(1).map((end, index) => [edges[index] as number, end]);
    const found = await this.database.queryEach<{ count: number }>(
      `SELECT count(*) AS count FROM ${this.database.table(indexTableOf(state))} WHERE lane = ? AND at >= ? AND at < ?`,
      buckets.flatMap((bucket) => lanes.map((lane) => [laneName(state, lane), ...bucket])),
    );
    return chunk(found, lanes.length).map((bucket) => sumBy(bucket, ([row]) => row?.count ?? 0));
  }

  async countLanes(state: State, lanes: readonly string[], until: number, most: number): Promise<number[]> {
    const found = await this.database.queryEach<{ count: number }>(
      countOf(`FROM ${this.database.table(indexTableOf(state))} WHERE lane = ? AND at <= ?`, most),
      lanes.map((lane) => [laneName(state, lane), until]),
    );
    return found.map(([row]) => row?.count ?? 0);
  }

  async countTerms({ after, before }: Pick<TermRange, 'after' | 'before'>): Promise<number> {
    const sql = countOf(`FROM ${this.database.table('terms')} WHERE term > ? AND term < ?`, MOST_COUNTED);
    return defined((await this.database.query<{ count: number }>(sql, [after, before]))[0]).count;
  }

  async oldTransaction(): Promise<OldTransaction | undefined> {
    return this.database.oldTransaction?.();
  }

  async scrub(): Promise<string | undefined> {
    return this.database.scrub?.();
  }

  /** An entry is read at once only if so many of its size would fit the budget of a read. */
  async scan(
    kind: string,
    { until = Number.MAX_SAFE_INTEGER, after = { at: -1, key: '' }, limit }: EntryQuery,
  ): Promise<EntryPage> {
    const found = await this.database.query<Entry<string | null> & { size: number }>(
      `SELECT kind, key, token, at, octet_length(data) AS size, CASE WHEN octet_length(data) <= ? THEN data END AS data
       FROM ${this.database.table('entry_rows')} WHERE kind = ? AND (at, key) > (?, ?) AND at <= ? ORDER BY at, key ${LIMIT}`,
      [Math.floor(READ_BYTES / limit), kind, after.at, after.key, until, limit],
    );
    const taken = fitting(found, ({ size }) => size);
    const large = taken.filter(({ data }) => data === null).map(({ key }) => key);
    const whole = new Map((await this.entries(kind, large)).map((entry) => [entry?.key, entry]));
    const entries = taken.flatMap(({ size: _, data, ...entry }) => {
      if (data !== null) return toEntry({ ...entry, data });
      // One that has moved meanwhile is no longer where the scan found it.
      const now = whole.get(entry.key);
      return now?.at === entry.at ? now : [];
    });
    return { entries, next: found.length === limit || taken.length < found.length ? taken.at(-1) : undefined };
  }

  async ids(from = ''): Promise<IdPage> {
    const sql = `SELECT id FROM ${this.database.table('operation_rows')} WHERE id > ? ORDER BY id ${LIMIT}`;
    const ids = (await this.database.query<{ id: string }>(sql, [from, IDS_IN_A_PAGE])).map(({ id }) => id);
    return { ids, next: ids[IDS_IN_A_PAGE - 1] };
  }

  async counts(): Promise<Count[]> {
    const rows = await this.database.query<Record<State, number> & { queue: string; name: string }>(
      `SELECT queue, name, ${sumsOf(STATES)} FROM ${this.database.table('counters')} GROUP BY 1, 2`,
    );
    return rows.flatMap(({ queue, name, ...counts }) =>
      STATES.filter((state) => counts[state] !== 0).map((state) => ({ state, queue, name, count: counts[state] })),
    );
  }

  flows(fromPeriod: number): Promise<Flow[]> {
    return this.database.query(
      `SELECT period, queue, ${sumsOf(['stored', 'ended'])} FROM ${this.database.table('counters')} WHERE period >= ? GROUP BY 1, 2`,
      [fromPeriod],
    );
  }

  async tidy(): Promise<void> {
    if (performance.now() - this.#foldedAt < FOLD_MS) return;
    this.#foldedAt = performance.now();
    await this.database.foldCounters(Math.floor(((await this.now()) - 2 * FLOW_WINDOW_MS) / FLOW_PERIOD_MS));
  }

  diagnose(): Promise<Finding[]> {
    return this.database.diagnose();
  }

  onScheduled(listener: (at: number) => void): () => void {
    return this.database.listen(listener);
  }

  close(): Promise<void> {
    return this.database.close();
  }
}

function sumsOf(columns: readonly string[]): string {
  return columns.map((column) => `CAST(sum(${column}) AS bigint) AS ${column}`).join(', ');
}

/** `rows` is the FROM and WHERE of a query. */
function countOf(rows: string, most: number): string {
  return `SELECT count(*) AS count FROM (SELECT 1 ${rows} LIMIT ${most}) AS counted`;
}
