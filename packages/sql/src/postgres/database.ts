import {
  describeThrown,
  type Finding,
  fault,
  HINTED_WITHIN_MS,
  OperantError,
  retryWhileTransient,
} from '@operant/core';
import type pg from 'pg';
import type { Database, Session, Statement, Table, Value } from '../database.ts';
import { identifierOf } from '../schema.ts';
import { isRestarting, PostgresServer, withClient } from './connection.ts';
import { diagnosePostgres } from './diagnose.ts';
import { listen } from './listener.ts';
import { migrate } from './migrate.ts';
import { asQueryable, listParameter, type Queryable, query, type UserClient } from './query.ts';
import { runStatements } from './statements.ts';

const CONNECTIONS = 8;
/** Deadlock, and serialization failure where that is the database's default. Both leave nothing applied. */
const WORTH_REPEATING = ['40P01', '40001'];
const MOST_REPEATS = 5;
/**
 * A user's transaction can hold a row for long, and a batch that waited for it would hold up all its other writes. So a
 * write waits only briefly. For a while after that has happened, writes hardly wait, and scans pass over locked rows.
 */
const LOCK_WAIT_MS = 100;
const CONTENDED_LOCK_WAIT_MS = 5;
const CONTENDED_MS = 10_000;
const LOCK_NOT_AVAILABLE = '55P03';
/** A client that froze in a transaction must not keep its locks. */
const BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5s'";

/** Queries and writes through one pool or connection. */
abstract class PostgresSession {
  readonly now = 'floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint';
  readonly inList = `= ANY(${listParameter('text')})`;

  constructor(
    protected readonly target: Queryable,
    protected readonly schema: string,
  ) {}

  table(name: Table): string {
    return `${this.schema}.${name}`;
  }

  query<Result>(sql: string, parameters?: readonly (Value | readonly string[])[]): Promise<Result[]> {
    return this.guard(() => query<Result>(this.target, sql, parameters));
  }

  protected abstract guard<T>(call: () => Promise<T>): Promise<T>;

  protected async notify(at: number): Promise<void> {
    const sql = `SELECT pg_notify(?, ?) WHERE ?::bigint < ${this.now} + ${HINTED_WITHIN_MS}`;
    await this.query(sql, [this.schema, String(at), at]);
  }
}

export class PostgresDatabase extends PostgresSession implements Database {
  /** When a write last waited in vain for a row that another transaction holds. */
  #contendedAt = -Infinity;
  #toAnnounce = Infinity;
  #announcing: Promise<void> | undefined;

  private constructor(
    private readonly server: PostgresServer,
    private readonly pool: pg.Pool,
    schema: string,
  ) {
    super(pool, schema);
  }

  static async open(url: string, namespace: string): Promise<PostgresDatabase> {
    const server = new PostgresServer(url, identifierOf(namespace));
    const database = new PostgresDatabase(server, server.createPool(CONNECTIONS), identifierOf(namespace));
    try {
      await migrate(database.pool, database.schema);
    } catch (error) {
      await database.close();
      throw server.translate(error);
    }
    return database;
  }

  get skipLocked(): string {
    return this.#isContended ? 'FOR SHARE SKIP LOCKED' : '';
  }

  write(statements: readonly Statement[], keep?: (applied: boolean[][]) => boolean): Promise<boolean[][] | 'locked'> {
    const run = async (target: Queryable): Promise<boolean[][] | 'locked'> => {
      const wasContended = this.#isContended;
      try {
        return await runStatements(
          target,
          this.schema,
          statements,
          wasContended ? CONTENDED_LOCK_WAIT_MS : LOCK_WAIT_MS,
        );
      } catch (error) {
        if (describeThrown(error).code !== LOCK_NOT_AVAILABLE) throw error;
        if (!wasContended) this.#contendedAt = performance.now();
        return 'locked';
      }
    };
    return this.guard(() =>
      withClient(this.pool, async (client) => {
        if (!keep) return run(client);
        await client.query(BEGIN);
        const applied = await run(client);
        await client.query(applied !== 'locked' && keep(applied) ? 'COMMIT' : 'ROLLBACK');
        return applied;
      }),
    );
  }

  async queryEach<Result>(sql: string, lists: readonly (readonly Value[])[]): Promise<Result[][]> {
    const [sample] = lists;
    if (!sample || lists.length === 1) return sample ? [await this.query<Result>(sql, sample)] : [];
    const sources = sample.map((value) => listParameter(typeof value === 'number' ? 'bigint' : 'text'));
    let count = 0;
    const inner = sql.replaceAll('?', () => `given.p${count++}`);
    const rows = await this.query<Result & { list: number }>(
      `SELECT given.list, found.* FROM unnest(${sources.join(', ')}) WITH ORDINALITY AS given (${sample.map((_, index) => `p${index}`).join(', ')}, list),
       LATERAL (${inner}) AS found`,
      sample.map((_, index) => lists.map((list) => String(list[index]))),
    );
    // A limit in the inner query makes this a nested loop, which keeps that query's order.
    const results = lists.map((): Result[] => []);
    for (const row of rows) results[row.list - 1]?.push(row);
    return results;
  }

  /** Sent apart from the write and one at a time: a transaction that notifies takes a lock that all such commits share. */
  announce(at: number): undefined {
    this.#toAnnounce = Math.min(this.#toAnnounce, at);
    this.#announcing ??= this.#announceAll();
  }

  listen(listener: (at: number) => void): () => void {
    return listen(this.server.config, this.schema, listener);
  }

  within(transaction: unknown): Session {
    const client = transaction as Partial<UserClient> | null;
    if (typeof client?.query !== 'function' || 'totalCount' in client) {
      const message =
        'tx must be the pg client that runs your transaction, from pool.connect(). A pool has no transaction.';
      throw new OperantError('INVALID_ARGUMENT', message);
    }
    return new UserTransaction(asQueryable(client as UserClient), this.schema);
  }

  async foldTallies(): Promise<void> {
    const tallies = this.table('tallies');
    await this.query(`
      WITH folded AS (DELETE FROM ${tallies} WHERE (SELECT count(*) FROM ${tallies}) > 500 RETURNING *)
      INSERT INTO ${tallies} SELECT state, queue, name, sum(count) FROM folded GROUP BY 1, 2, 3 HAVING sum(count) != 0`);
  }

  diagnose(): Promise<Finding[]> {
    return this.guard(() => diagnosePostgres(this.pool, this.server.label, 'store'));
  }

  close(): Promise<void> {
    return this.server.close(Promise.resolve(this.#announcing).then(() => this.pool.end()));
  }

  protected async guard<T>(call: () => Promise<T>): Promise<T> {
    for (let repeats = 0; ; repeats++) {
      try {
        return await retryWhileTransient(call, isRestarting);
      } catch (error) {
        if (repeats === MOST_REPEATS || !WORTH_REPEATING.includes(describeThrown(error).code ?? ''))
          throw this.server.translate(error);
      }
    }
  }

  get #isContended(): boolean {
    return performance.now() - this.#contendedAt < CONTENDED_MS;
  }

  async #announceAll(): Promise<void> {
    while (this.#toAnnounce < Infinity) {
      const at = this.#toAnnounce;
      this.#toAnnounce = Infinity;
      await this.notify(at).catch(() => {});
    }
    this.#announcing = undefined;
  }
}

/** Never begins, commits or rolls back: the transaction is the user's. Its notification is delivered when they commit. */
class UserTransaction extends PostgresSession implements Session {
  write(statements: readonly Statement[]): Promise<boolean[][]> {
    return this.guard(() => runStatements(this.target, this.schema, statements));
  }

  announce(at: number): Promise<void> {
    return this.notify(at);
  }

  /** The driver's error goes on as it is, so that the user's own handling of rollbacks and retries sees it. */
  protected async guard<T>(call: () => Promise<T>): Promise<T> {
    try {
      return await call();
    } catch (error) {
      if (describeThrown(error).code !== '42P01') throw error;
      throw fault('INVALID_ARGUMENT', 'tx is not connected to the database of the store', error);
    }
  }
}
