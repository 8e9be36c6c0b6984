import type { Applied, Changes, DuePage, OldTransaction } from '@operant/core';
import {
  defined,
  describeThrown,
  type Finding,
  fault,
  OperantError,
  retryWhileTransient,
  SEPARATOR,
  splitList,
  splitRows,
} from '@operant/core';
import type pg from 'pg';
import type { ClaimSetChanges, Database, Session, SqlTakeQuery, Value } from '../database.ts';
import { identifierOf } from '../identifier.ts';
import { selectFoldedCounters } from '../schema.ts';
import type { Columns } from './apply-parameters.ts';
import { applyParameters } from './apply-parameters.ts';
import { isRestarting, PostgresServer } from './connection.ts';
import { diagnosePostgres } from './diagnose.ts';
import { NOW } from './functions/common.ts';
import { SENT_TO } from './functions/jobs.ts';
import { Notices } from './listener.ts';
import { migrate } from './migrate.ts';
import { findOldTransaction } from './old-transaction.ts';
import { type PinnedPostgres, transactionHasEnded } from './pin.ts';
import { asQueryable, listParameter, type Queryable, query } from './query.ts';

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
/** Data exceptions, broken constraints and exceeded limits. The server would say the same however often it was asked. */
const NEVER_TAKEN = /^(22|23|54)/;

/** Queries and writes through a pool or one connection. */
abstract class PostgresSession {
  readonly now = NOW;
  readonly inList = `= ANY(${listParameter('text')})`;

  constructor(
    protected readonly target: Queryable,
    readonly schema: string,
  ) {}

  table(name: string): string {
    return `${this.schema}.${name}`;
  }

  query<Result>(sql: string, parameters?: readonly (Value | readonly string[])[]): Promise<Result[]> {
    return this.guard(() => query<Result>(this.target, sql, parameters));
  }

  /** Calls one of the store's functions. A function that gives one value gives it as the column `result`. */
  call<Result>(name: string, parameters: readonly (Value | readonly string[] | Columns)[]): Promise<Result[]> {
    const values: (Value | readonly string[])[] = [];
    const placeholders = parameters.map((parameter) => {
      // A null is written out, because the server takes longer over a parameter than over a constant.
      if (parameter === null) return 'NULL';
      if (typeof parameter !== 'object' || !('columns' in parameter)) return values.push(parameter) && '?';
      values.push(...parameter.columns);
      return `ARRAY[${parameter.columns.map(() => '?')}]`;
    });
    return this.query(this.select(`${this.table(name)}(${placeholders})`), values);
  }

  async rows(ids: readonly string[]): Promise<(string | null)[]> {
    const [row] = await this.call<{ result: string }>('read_rows', [ids.join(SEPARATOR)]);
    // To the server, a list of one empty id is an empty list.
    return splitRows(row?.result ?? '');
  }

  protected select(call: string): string {
    return `SELECT * FROM ${call} AS result`;
  }

  protected abstract guard<T>(call: () => Promise<T>): Promise<T>;

  protected async callApply(changes: Changes, claims: ClaimSetChanges, lockWaitMs: number | null): Promise<Applied> {
    const hint = changes.hint < Infinity ? changes.hint : null;
    const [row] = await this.call<{ result: Applied }>('apply_changes', [
      lockWaitMs,
      hint,
      ...applyParameters(changes, claims),
    ]);
    return defined(row).result;
  }
}

interface TakeRow {
  readonly job: string | null;
  readonly due_at: number;
  readonly ids: string | null;
  readonly texts: string | null;
  readonly now: number;
  readonly next: number | null;
  /** As JSON. */
  readonly timers: string | null;
}

export class PostgresDatabase extends PostgresSession implements Database {
  readonly notices: Notices;
  /** When a write last waited in vain for a row that another transaction holds. */
  #contendedAt = -Infinity;

  private constructor(
    private readonly server: PostgresServer,
    private readonly pool: pg.Pool,
    schema: string,
  ) {
    super(pool, schema);
    this.notices = new Notices(server.config, schema);
  }

  /** Also creates the tables, or sets those of an older format aside. */
  static async open(url: string, namespace: string): Promise<PostgresDatabase> {
    const server = new PostgresServer(url, identifierOf(namespace));
    const database = new PostgresDatabase(server, server.createPool(CONNECTIONS), identifierOf(namespace));
    try {
      await migrate(database.pool, database.schema, server.label);
    } catch (error) {
      await database.close();
      throw server.translate(error);
    }
    return database;
  }

  async apply(changes: Changes, claims: ClaimSetChanges): Promise<Applied> {
    const wasContended = this.#isContended;
    const applied = await this.callApply(changes, claims, wasContended ? CONTENDED_LOCK_WAIT_MS : LOCK_WAIT_MS).catch(
      (error: unknown): Applied => {
        // A timeout can also strike just after the function has stopped catching it.
        if (serverCodeOf(error) === LOCK_NOT_AVAILABLE) return 'locked';
        if (!NEVER_TAKEN.test(serverCodeOf(error))) throw error;
        return fault('INVALID_ARGUMENT', `${this.server.label} will not store this`, (error as Error).cause);
      },
    );
    if (applied === 'locked' && !wasContended) this.#contendedAt = performance.now();
    return applied;
  }

  async take(query: SqlTakeQuery): Promise<DuePage> {
    const { until = null, limit, skipLanes, onlyLanes = null, timerKinds, leaseMs, takeId, status, claim } = query;
    const ofClaim = claim ? [claim.head, claim.policies, claim.setKey] : [null, null, null];
    const lockWaitMs = this.#isContended ? null : LOCK_WAIT_MS;
    let rows: TakeRow[];
    try {
      rows = await this.call('take_due', [
        lockWaitMs,
        until,
        limit,
        skipLanes,
        onlyLanes,
        timerKinds,
        leaseMs,
        takeId,
        status,
        ...ofClaim,
      ]);
    } catch (error) {
      if (lockWaitMs === null || serverCodeOf(error) !== LOCK_NOT_AVAILABLE) throw error;
      this.#contendedAt = performance.now();
      return this.take(query);
    }
    const { now, next, timers } = defined(rows.pop());
    const jobs = rows.flatMap(({ job, due_at, ids, texts }) =>
      job === null ? [] : { id: job, dueAt: due_at, ids: splitList(ids), texts: splitList(texts) },
    );
    const claimed = rows[0]?.job === null ? { id: defined(rows[0].ids), text: defined(rows[0].texts) } : undefined;
    const times: (number | null)[] = JSON.parse(timers ?? '[]');
    return { now, next, timers: times.map((at) => at ?? Infinity), jobs, claimed };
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

  listen(listener: (at: number) => void): () => void {
    return this.notices.listen((notice = '0') => notice.startsWith(SENT_TO) || listener(Number(notice)));
  }

  within(pinned: unknown): Session {
    return new UserTransaction(pinned as PinnedPostgres, this.schema);
  }

  async foldCounters(firstPeriodKept: number): Promise<void> {
    const table = this.table('counters');
    await this.query(
      `WITH removed AS (DELETE FROM ${table} WHERE (SELECT count(*) > 2 * count(DISTINCT (queue, name)) + 500 FROM ${table}) RETURNING *)
       INSERT INTO ${table} ${selectFoldedCounters('removed')}`,
      [firstPeriodKept],
    );
  }

  oldTransaction(): Promise<OldTransaction | undefined> {
    return this.guard(() => findOldTransaction(this.pool, this.schema));
  }

  diagnose(role: 'store' | 'transport' = 'store'): Promise<Finding[]> {
    return this.guard(() => diagnosePostgres(this.pool, this.server.label, role));
  }

  close(): Promise<void> {
    this.notices.close();
    return this.server.close(this.pool.end());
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
}

/** The SQLSTATE behind one of our errors, or ''. */
function serverCodeOf(error: unknown): string {
  return error instanceof OperantError && error.cause ? (describeThrown(error.cause).code ?? '') : '';
}

/** Never begins, commits or rolls back: the transaction is the user's. Its notice is delivered when they commit. */
class UserTransaction extends PostgresSession implements Session {
  #condition = 'false';

  constructor(
    private readonly pinned: PinnedPostgres,
    schema: string,
  ) {
    super(asQueryable(pinned.run), schema);
  }

  /**
   * No check in this process can tell that a statement will run within the transaction: a call that was not awaited gets
   * its turn after the ROLLBACK, and a wrapper may hide a pool. So the server writes only if it is still in the transaction
   * that it was in at the call, which outside one it never is.
   */
  async apply(changes: Changes, claims: ClaimSetChanges): Promise<Applied> {
    this.#condition = await this.pinned.condition;
    const applied: Applied | null = await this.callApply(changes, claims, null);
    if (applied === null) throw transactionHasEnded();
    return applied;
  }

  protected override select(call: string): string {
    const isWrite = call.startsWith(this.table('apply_changes('));
    return isWrite ? `SELECT CASE WHEN ${this.#condition} THEN ${call} END AS result` : super.select(call);
  }

  /** The driver's error goes on as it is, so that the user's own handling of rollbacks and retries sees it. */
  protected async guard<T>(call: () => Promise<T>): Promise<T> {
    await this.pinned.condition;
    try {
      return await call();
    } catch (error) {
      // The schema, the table or the function is missing.
      if (!['3F000', '42P01', '42883'].includes(describeThrown(error).code ?? '')) throw error;
      throw fault('INVALID_ARGUMENT', 'tx is not connected to the database of the store', error);
    }
  }
}
