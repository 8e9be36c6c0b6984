import type { WaitlistQuery } from '@operant/core';
import {
  checkFormat,
  type DuePage,
  type DueQuery,
  END_STATES,
  type EndState,
  type Entry,
  type EntryPage,
  type EntryQuery,
  fittingRoundRobin,
  keepOf,
  type Logger,
  READ_BYTES,
  type Replication,
  type Row,
  type Store,
  type Transaction,
} from '@operant/core';
import { chunk } from 'es-toolkit';
import { prefixOf, type RedisAddress } from './address.ts';
import { CommitPlan } from './commit-plan.ts';
import { Connection, script } from './connection.ts';
import { Keyspace } from './keyspace.ts';
import { FORMAT, lengthWithPayload, type PackedRow, unpackRow, unpackRows } from './layout.ts';
import { RedisReader } from './reader.ts';
import { Replicator } from './replicator.ts';
import { COMMIT } from './scripts/commit.ts';
import { DUE } from './scripts/due.ts';
import { EXPIRED } from './scripts/expired.ts';
import { LIBRARY } from './scripts/library.ts';
import { WAITLISTS } from './scripts/waitlists.ts';
import { checkServer } from './server.ts';
import { subscribe } from './subscriber.ts';

/** Redis keeps everything in memory, so the default retention has a limit in number as well as in time. */
const MOST_KEPT = 1_000_000;

const WAITLISTS_AT_ONCE = 500;

/** A script, so that a Cluster answers from the node that has the namespace. */
const NOW = script(`${LIBRARY} return now()`);

export interface RedisStoreOptions {
  readonly address: RedisAddress;
  readonly namespace: string;
  readonly logger: Logger;
  readonly mostKept?: number;
}

export class RedisStore implements Store {
  readonly reader: RedisReader;
  readonly #replicators = new Map<string, Replicator>();

  private constructor(
    private readonly keyspace: Keyspace,
    private readonly options: RedisStoreOptions,
  ) {
    this.reader = new RedisReader(keyspace);
  }

  static async open(options: RedisStoreOptions): Promise<RedisStore> {
    const connection = await Connection.open(options.address, options.logger);
    const prefix = prefixOf(options.namespace);
    try {
      await checkServer(connection, prefix);
      const format = await connection.call(() => connection.client.get(`${prefix}format`));
      if (format === null) await connection.call(() => connection.client.setnx(`${prefix}format`, FORMAT));
      else checkFormat(Number(format), FORMAT);
    } catch (error) {
      connection.close();
      throw error;
    }
    return new RedisStore(new Keyspace(connection, prefix), options);
  }

  now(): Promise<number> {
    return this.keyspace.run(NOW);
  }

  read(ids: readonly string[]): Promise<(Row | undefined)[]> {
    return this.keyspace.rows(ids);
  }

  /** A job's rows were packed by their size. Measuring them again would cost a tenth of Redis's time. */
  readPacked(ids: readonly string[]): Promise<(PackedRow | null)[]> {
    return this.keyspace.smallRows(ids);
  }

  unpack(id: string, packed: PackedRow): Row {
    return unpackRow(id, packed);
  }

  /** The script applies a batch only if every check holds. Races are rare, so the losers are left out and it goes again. */
  async commit(transactions: readonly Transaction[]): Promise<boolean[]> {
    const settled = new Map<Transaction, boolean>();
    for (let open = transactions; open.length > 0; open = open.filter((transaction) => !settled.has(transaction))) {
      const plan = new CommitPlan(open);
      const failed = await this.keyspace.run<[number, string][]>(COMMIT, plan.toArguments());
      if (failed.length === 0) break;
      const found = new Map(failed.map(([index, token]) => [plan.writeAt(index), token]));
      for (const transaction of open) {
        if (!transaction.some((write) => found.has(write))) continue;
        settled.set(
          transaction,
          transaction.some((write) => write.after !== undefined && found.get(write) === write.after.token),
        );
      }
    }
    return transactions.map((transaction) => settled.size === 0 || (settled.get(transaction) ?? true));
  }

  async due(query: DueQuery): Promise<DuePage> {
    const { until, limit, skipLanes, timerKinds } = query;
    const [now, next, timer, ids, counts, bytes, texts] = await this.keyspace.run<
      [number, number | '', number | '', string[], number[], number, string[]?]
    >(DUE, [until ?? '', limit, timerKinds.length, ...timerKinds, ...skipLanes]);
    // A row can change between the two reads.
    const isDue = (row: Row | undefined): row is Row =>
      row?.state === 'scheduled' && row.shouldRunAt <= Math.min(now, until ?? now);
    const indexes = [...ids.keys()];
    let lanes = counts.map((count) => indexes.splice(0, count));
    if (bytes >= READ_BYTES) {
      const sizes = await this.keyspace.sizes(ids);
      lanes = fittingRoundRobin(lanes, (index) => sizes[index] ?? 0);
    }
    const wanted = ([] as number[]).concat(...lanes);
    const found = texts ?? (await this.keyspace.bareTexts(wanted.map((index) => ids[index] as string)));
    const bare = new Array<string | null | undefined>(ids.length);
    for (let at = 0; at < found.length; at++) bare[wanted[at] as number] = found[at];
    if (found.length < wanted.length) lanes = lanes.map((lane) => lane.filter((index) => bare[index] !== undefined));
    const fitting = ([] as number[]).concat(...fittingRoundRobin(lanes, (index) => lengthWithPayload(bare[index])));
    const taken = fitting.map((index) => ids[index] as string);
    const packed = await this.keyspace.withPayloads(
      taken,
      fitting.map((index) => bare[index] ?? null),
    );
    const rows = unpackRows(taken, packed).filter(isDue);
    // The script looks at only so many lanes, and those may all have turned out empty.
    const missed = ids.length > 0 || (next !== '' && next <= Math.min(now, until ?? now));
    if (rows.length === 0 && missed) return this.due(query);
    const unread = taken.length < ids.length ? 0 : next;
    return { now, next: unread === '' ? null : unread, nextTimer: timer === '' ? null : timer, rows };
  }

  async expired(limit: number): Promise<Row[]> {
    const lanesOf = async (state: EndState): Promise<(string | number)[]> =>
      (await this.keyspace.lanes(state)).flatMap((lane) => {
        const keep = keepOf(state, lane);
        return keep === Infinity ? [] : [state, lane, keep];
      });
    const [now, ids] = await this.keyspace.run<[number, string[]]>(EXPIRED, [
      limit,
      this.options.mostKept ?? MOST_KEPT,
      ...(await Promise.all(END_STATES.map(lanesOf))).flat(),
    ]);
    // One that was retried between the two reads has not ended, or has only just.
    return (await this.keyspace.rows(ids)).filter((row): row is Row => (row?.finishedAt ?? now) < now);
  }

  claims(lease?: string): Promise<Map<string, string[]>> {
    return this.keyspace.claims(lease);
  }

  entries(kind: string, keys: readonly string[]): Promise<(Entry | undefined)[]> {
    return this.keyspace.entries(kind, keys);
  }

  async waitlists(queries: readonly WaitlistQuery[]): Promise<string[][]> {
    const read = (some: WaitlistQuery[]): Promise<string[][]> =>
      this.keyspace.run(
        WAITLISTS,
        some.flatMap(({ waitlist, limit }) => [waitlist, limit]),
      );
    return (await Promise.all(chunk(queries, WAITLISTS_AT_ONCE).map(read))).flat();
  }

  scan(kind: string, query: EntryQuery): Promise<EntryPage> {
    return this.keyspace.scan(kind, query);
  }

  onScheduled(listener: (at: number) => void): () => void {
    return subscribe(this.options.address, `${this.keyspace.prefix}scheduled`, this.options.logger, listener);
  }

  replicate(ids: readonly string[], replication: Replication): Promise<number> {
    const setting = `${replication.replicas}:${replication.timeout}`;
    const { address, logger } = this.options;
    const replicator =
      this.#replicators.get(setting) ?? new Replicator(address, this.keyspace.prefix, replication, logger);
    this.#replicators.set(setting, replicator);
    return replicator.confirm(ids);
  }

  async close(): Promise<void> {
    this.keyspace.connection.close();
    await Promise.all([...this.#replicators.values()].map((replicator) => replicator.close()));
  }
}
