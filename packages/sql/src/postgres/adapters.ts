/**
 * Makes the transaction object of a library into a way to run SQL. Each is recognised by its shape, since none of them is
 * a dependency. The same libraries' pools look much like their transactions, and must be refused: what is written through
 * a pool commits at once, and would outlive a rollback.
 */

import { OperantError } from '@operant/core';
import { hasEndedInDrizzle } from './drizzle.ts';

type Rows = Record<string, unknown>[];

/** Takes SQL with `$1` for its parameters. */
export type RunSql = (text: string, values: unknown[]) => Promise<Rows>;

// biome-ignore lint/suspicious/noExplicitAny: it stands for the types of eight libraries that may not be installed.
type Foreign = any;

interface Adapter {
  /** True for the library's transactions, and for what could be passed by mistake in their place. */
  recognises(tx: Foreign): boolean;
  isOpen(tx: Foreign): boolean;
  runner(tx: Foreign): RunSql;
  /** Set if the library makes an object for each transaction, and does not mark it when that has ended. */
  readonly outlivesTransaction?: true;
  /** What to pass instead. */
  readonly advice: string;
}

const has = (object: Foreign, method: string): boolean => typeof object?.[method] === 'function';

/** The first that recognises an object is used. Several libraries have a `query` of their own, so pg is last. */
const ADAPTERS: Readonly<Record<string, Adapter>> = {
  Prisma: {
    recognises: (tx) => has(tx, '$queryRawUnsafe'),
    isOpen: (tx) => !has(tx, '$connect'),
    runner: (tx) => (text, values) => tx.$queryRawUnsafe(text, ...values),
    advice: 'the tx of prisma.$transaction(async (tx) => …)',
  },
  Drizzle: {
    recognises: (tx) => has(tx, '$with') && !!tx.session,
    isOpen: (tx) => has(tx, 'rollback') && !hasEndedInDrizzle(tx),
    runner: (tx) => runnerFor(tx.session.client),
    outlivesTransaction: true,
    advice: 'the tx of db.transaction(async (tx) => …)',
  },
  Kysely: {
    recognises: (tx) => has(tx, 'withoutPlugins') && has(tx, 'executeQuery'),
    isOpen: (tx) => tx.isTransaction,
    // A plugin could rename the columns, or parse their JSON.
    runner: (tx) => async (sql, parameters) => {
      const query = { kind: 'RawNode', sqlFragments: [sql], parameters: [] };
      return (await tx.withoutPlugins().executeQuery({ sql, parameters, query, queryId: { queryId: 'operant' } })).rows;
    },
    advice: 'the trx of db.transaction().execute(async (trx) => …)',
  },
  Knex: {
    recognises: (tx) => has(tx, 'raw') && has(tx, 'queryBuilder'),
    isOpen: (tx) => tx.isTransaction && !tx.isCompleted(),
    runner: (tx) => async (text, values) => (await tx.raw(text.replace(/\$\d+/g, '?'), values)).rows,
    advice: 'the trx of knex.transaction(async (trx) => …)',
  },
  TypeORM: {
    recognises: (tx) => has(tx.manager ?? tx, 'getRepository'),
    isOpen: (tx) => (tx.manager ?? tx).queryRunner?.isTransactionActive,
    runner: (tx) => (text, values) => tx.query(text, values),
    advice: 'the manager of dataSource.transaction(async (manager) => …), or a QueryRunner after startTransaction()',
  },
  Sequelize: {
    recognises: (tx) => has(tx.sequelize ?? tx, 'getQueryInterface'),
    isOpen: (tx) => has(tx, 'afterCommit') && !tx.finished,
    runner: (transaction) => (text, bind) =>
      transaction.sequelize.query(text, { bind, transaction, type: 'SELECT', raw: true, nest: false }),
    advice: 'the t of sequelize.transaction(async (t) => …)',
  },
  'postgres.js': {
    recognises: (tx) => has(tx, 'unsafe'),
    isOpen: (tx) => has(tx, 'savepoint'),
    runner: (tx) => (text, values) => tx.unsafe(text, values).execute(),
    outlivesTransaction: true,
    advice: 'the sql of sql.begin(async (sql) => …)',
  },
  pg: {
    recognises: (tx) => has(tx, 'query'),
    isOpen: (tx) => !('totalCount' in tx) && tx.getTransactionStatus?.() !== 'I',
    runner: (tx) => async (text, values) => {
      const rows = (await tx.query(text, values))?.rows;
      if (Array.isArray(rows)) return rows;
      throw new OperantError(
        'INVALID_ARGUMENT',
        'tx is not understood: its query(text, values) must resolve to { rows }.',
      );
    },
    advice: "a client from pool.connect(), after await client.query('BEGIN'). A pool has no transaction",
  },
};

function adapterOf(tx: unknown): [name?: string, adapter?: Adapter] {
  const isObject = (typeof tx === 'object' && tx !== null) || typeof tx === 'function';
  return Object.entries(ADAPTERS).find(([, own]) => isObject && own.recognises(tx)) ?? [];
}

export function isForOneTransaction(tx: unknown): tx is object {
  return !!adapterOf(tx)[1]?.outlivesTransaction;
}

export function runnerFor(tx: unknown): RunSql {
  const [name, adapter] = adapterOf(tx);
  if (!adapter) {
    const hint = has(tx, 'then') ? ' It is a promise, so an await is missing.' : '';
    const message = `tx is not understood.${hint} Pass a transaction of ${Object.keys(ADAPTERS).join(', ')}, or an object with query(text, values).`;
    throw new OperantError('INVALID_ARGUMENT', message);
  }
  const checkOpen = (): void => {
    if (adapter.isOpen(tx)) return;
    const message = `tx is from ${name}, but is no open transaction, so the operation would outlive a rollback. Pass ${adapter.advice}. Await this call before the transaction ends.`;
    throw new OperantError('INVALID_ARGUMENT', message);
  };
  checkOpen();
  const run = adapter.runner(tx);
  return (text, values) => {
    checkOpen();
    return run(text, values);
  };
}
