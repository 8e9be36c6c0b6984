import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { PrismaPg } from '@prisma/adapter-pg';
import Sqlite from 'better-sqlite3';
import { drizzle } from 'drizzle-orm/node-postgres';
import { drizzle as drizzleOnPostgresJs } from 'drizzle-orm/postgres-js';
import { once } from 'es-toolkit';
import { execa } from 'execa';
import knex from 'knex';
import { CamelCasePlugin, CompiledQuery, Kysely, ParseJSONResultsPlugin, PostgresDialect } from 'kysely';
import { createTestApp } from 'operant/testing';
import postgres from 'postgres';
import { Sequelize } from 'sequelize';
import { DataSource } from 'typeorm';
import { describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { appOn, countsReach, define, gate, payloads, reaches, runningApp } from '../support/apps.ts';
import { folder, POSTGRES, SQLITE } from '../support/backends.ts';
import { pgPool } from '../support/clients.ts';
import { ROOT } from '../support/processes.ts';

const Task = define('task', { run: (op) => op.payload });
const Waiter = define('waiter', { run: (op) => op.receive('go') });
const ROLLBACK = new Error('roll back');
const ODD = '? $1 $$ :name \\? ?? \'quoted\' "too" {a,b} 2030-01-01T00:00:00.000Z 😀';

const closed = (client, close) => {
  onTestFinished(() => close(client));
  return client;
};

/** Ends the transaction by how `work` settles. */
const byHand = (begin, end) => async (work) => {
  const tx = await begin();
  await work(tx).then(
    () => end(tx, 'COMMIT'),
    async (error) => {
      await end(tx, 'ROLLBACK');
      throw error;
    },
  );
};

const generatePrismaClient = once(async () => {
  const output = folder();
  const schema = join(output, 'schema.prisma');
  writeFileSync(
    schema,
    `generator client {\n provider = "prisma-client"\n output = "./client"\n}\ndatasource db {\n provider = "postgresql"\n}\n`,
  );
  await execa('ln', ['-s', join(ROOT, 'node_modules'), output]);
  // Generating needs no schema engine. Naming any file as that keeps the command from downloading one.
  const env = { CHECKPOINT_DISABLE: '1', PRISMA_SCHEMA_ENGINE_BINARY: process.execPath };
  await execa('prisma', ['generate', '--schema', schema], { env, preferLocal: true });
  return (await import(join(output, 'client/client.ts'))).PrismaClient;
});

const onKysely = (url) =>
  new Kysely({
    dialect: new PostgresDialect({ pool: pgPool(url) }),
    plugins: [new CamelCasePlugin(), new ParseJSONResultsPlugin()],
  });
const onPostgresJs = (url) => closed(postgres(url, { transform: postgres.camel }), (sql) => sql.end());
const onTypeOrm = async (url) =>
  closed(await new DataSource({ type: 'postgres', url }).initialize(), (source) => source.destroy());

/** Each gives what must be refused, and a way to run `work(tx)` in a transaction. */
const LIBRARIES = {
  pg(url) {
    const pool = pgPool(url);
    const begin = async () => {
      const client = await pool.connect();
      await client.query('BEGIN');
      return client;
    };
    return [pool, byHand(begin, (client, end) => client.query(end).finally(() => client.release()))];
  },
  async Prisma(url) {
    const prisma = closed(new (await generatePrismaClient())({ adapter: new PrismaPg(url) }), (own) =>
      own.$disconnect(),
    );
    return [prisma, (work) => prisma.$transaction(work, { timeout: 60_000 })];
  },
  Drizzle(url) {
    const db = drizzle(pgPool(url));
    return [db, (work) => db.transaction(work)];
  },
  'Drizzle on postgres.js'(url) {
    const db = drizzleOnPostgresJs(onPostgresJs(url));
    return [db, (work) => db.transaction((outer) => outer.transaction(work))];
  },
  Kysely(url) {
    const db = onKysely(url);
    return [db, (work) => db.transaction().execute(work)];
  },
  Knex(url) {
    const db = closed(knex({ client: 'pg', connection: url }), (own) => own.destroy());
    return [db, (work) => db.transaction(work)];
  },
  async TypeORM(url) {
    const source = await onTypeOrm(url);
    return [source.manager, (work) => source.transaction(work)];
  },
  async "TypeORM's QueryRunner"(url) {
    const source = await onTypeOrm(url);
    const begin = async () => {
      const runner = source.createQueryRunner();
      await runner.startTransaction();
      return runner;
    };
    return [
      source,
      byHand(begin, (runner, end) => runner[`${end.toLowerCase()}Transaction`]().finally(() => runner.release())),
    ];
  },
  Sequelize(url) {
    const db = closed(new Sequelize(url, { logging: false }), (own) => own.close());
    return [db, (work) => db.transaction(work)];
  },
  'postgres.js'(url) {
    const sql = onPostgresJs(url);
    return [sql, (work) => sql.begin(work)];
  },
  'better-sqlite3'(url) {
    const db = closed(new Sqlite(url.slice('sqlite:'.length)).defaultSafeIntegers(), (own) => own.close());
    return [
      db,
      byHand(
        () => db.exec('BEGIN IMMEDIATE'),
        (_, end) => db.exec(end),
      ),
    ];
  },
};

describe.each(Object.entries(LIBRARIES))('a transaction of %s', (name, connect) => {
  it('takes operations and messages with it, whether it commits or rolls back, and is refused unless it is open', async () => {
    const place = (name === 'better-sqlite3' ? SQLITE : POSTGRES).fresh();
    const app = appOn(place, [Task, Waiter]);
    const waiter = await app.dispatch(Waiter);
    const [notATransaction, inTransaction] = await connect(place.store);
    await expect(app.dispatch(Task, 1, { tx: notATransaction })).rejects.toThrow('would outlive a rollback');

    let ended;
    const rolledBack = inTransaction(async (tx) => {
      ended = tx;
      await app.dispatch(Task, 'never', { tx, id: 'x', key: ODD });
      await app.scheduleMany(Task, payloads(1500), { tx });
      await app.send(waiter.id, 'go', 'never', { tx });
      throw ROLLBACK;
    });
    await expect(rolledBack).rejects.toBe(ROLLBACK);
    await expect(app.dispatch(Task, 'late', { tx: ended })).rejects.toThrow();

    const long = ODD.repeat(100);
    await inTransaction(async (tx) => {
      const record = await app.dispatch(Task, ODD, { tx, id: 'x' });
      expect(await app.schedule(Task, '1h', ODD, { tx, id: 'x' })).toEqual(record);
      await expect(app.dispatch(Task, 'other', { tx, id: 'x' })).rejects.toMatchObject({ code: 'ID_CONFLICT' });
      const keyed = await app.dispatch(Task, `${long}?`, { tx, key: ODD, tags: ['?', '$1'] });
      expect(await app.dispatch(Task, long, { tx, key: ODD, ifExists: 'replace' })).toMatchObject({ id: keyed.id });
      await app.send(waiter.id, 'go', ODD, { tx, id: ODD });
      expect((await app.list()).items).toMatchObject([{ id: waiter.id, messages: 0 }]);
    });
    await Promise.all([app.operator().start(), app.worker().start()]);
    const results = ['x', await app.get(Task, { key: ODD }), waiter].map((target) => app.result(target));
    expect(await Promise.all(results)).toEqual([ODD, long, ODD]);
    await countsReach(app, { finished: 3, scheduled: 0 });
  });

  it.each(['dispatch', 'scheduleMany', 'send'])(
    "keeps a %s that its rollback has overtaken out of the connection's next transaction",
    async (method) => {
      const place = (name === 'better-sqlite3' ? SQLITE : POSTGRES).fresh();
      const parsing = gate();
      const schema = z.string().refine(() => parsing.opened.then(() => true));
      const app = appOn(place, [
        Task,
        define('slow', { payload: schema }),
        define('waiter', { messages: { go: schema } }),
      ]);
      const waiter = await app.dispatch('waiter');
      const [, inTransaction] = await connect(place.store);
      const calls = {
        dispatch: (tx) => app.dispatch('slow', 'late', { tx }),
        scheduleMany: (tx) => app.scheduleMany('slow', [{ payload: 'late' }], { tx }),
        send: (tx) => app.send(waiter.id, 'go', 'late', { tx }),
      };
      let outcome;
      const first = inTransaction(async (tx) => {
        outcome = Promise.allSettled([calls[method](tx)]);
        throw ROLLBACK;
      });
      await expect(first).rejects.toBe(ROLLBACK);
      await inTransaction(async (tx) => {
        await app.dispatch(Task, 'next', { tx });
        parsing.open();
        expect(await outcome).toMatchObject([{ status: 'rejected' }]);
      });
      expect((await app.list()).items).toMatchObject([{ name: 'waiter', messages: 0 }, { payload: 'next' }]);
    },
  );
});

it('takes any object with a query method, and runs nothing before the commit', async () => {
  const place = POSTGRES.fresh();
  const app = await runningApp(place, [Task]);
  await new Kysely({ dialect: new PostgresDialect({ pool: pgPool(place.store) }) })
    .transaction()
    .execute(async (trx) => {
      const tx = { query: (text, values) => trx.executeQuery(CompiledQuery.raw(text, values)) };
      await app.dispatch(Task, 'kept', { tx, id: 'x' });
      await app.result(await app.dispatch(Task, 'beside'));
      await sleep(1200);
      expect(await app.get('x')).toBeUndefined();
    });
  expect(await app.result('x')).toBe('kept');
});

it('names the cause of a tx that it cannot use', async () => {
  const [onPostgres, onSqlite] = [POSTGRES, SQLITE].map((backend) => appOn(backend.fresh(), [Task]));
  const other = closed(new Sqlite(join(folder(), 'other.db')), (db) => db.close());
  await expect(onPostgres.dispatch(Task, 1, { tx: Promise.resolve() })).rejects.toThrow('an await is missing');
  for (const tx of [null, 'tx', other])
    await expect(onPostgres.dispatch(Task, 1, { tx })).rejects.toThrow('not understood');
  await expect(onSqlite.dispatch(Task, 1, { tx: other })).rejects.toThrow(/other\.db, but the store is/);
  await expect(onSqlite.dispatch(Task, 1, { tx: { query() {} } })).rejects.toThrow('pass a better-sqlite3 connection');
});

it('stores nothing through a call that the rollback overtakes, or through what hides a pool', async () => {
  const place = POSTGRES.fresh();
  const [app, source, pool] = [appOn(place, [Task]), await onTypeOrm(place.store), pgPool(place.store)];
  const client = closed(await pool.connect(), (own) => own.release());
  await client.query('BEGIN');
  let statements = 0;
  const overtaken = {
    async query(...args) {
      if (++statements === 2) await client.query('ROLLBACK');
      return client.query(...args);
    },
  };
  for (const tx of [overtaken, { query: (...args) => pool.query(...args) }, source.getRepository('none')])
    await expect(app.dispatch(Task, 1, { tx })).rejects.toThrow('would outlive a rollback');
  await expect(app.dispatch(Task, 1, { tx: { query: (...args) => source.query(...args) } })).rejects.toThrow(
    'must resolve to { rows }',
  );
  expect((await app.list()).items).toEqual([]);
});

it.each([
  ['pg', POSTGRES],
  ['better-sqlite3', SQLITE],
])("with %s, keeps an app's first call out of the next transaction", async (name, backend) => {
  const place = backend.fresh();
  await appOn(place, []).migrate();
  const [app, [, inTransaction]] = [appOn(place, [Task]), LIBRARIES[name](place.store)];
  let call;
  const first = inTransaction((tx) => {
    call = app.dispatch(Task, 1, { tx });
    return Promise.all([call, Promise.reject(ROLLBACK)]);
  });
  await expect(first).rejects.toBe(ROLLBACK);
  await inTransaction(() => expect(call).rejects.toThrow('would outlive a rollback'));
  expect((await app.list()).items).toEqual([]);
});

it.each(['Drizzle', 'Drizzle on postgres.js', 'postgres.js'])(
  'refuses a tx of %s that has ended, while its connection is in another',
  async (name) => {
    const place = POSTGRES.fresh();
    const [app, [, inTransaction]] = [appOn(place, [Task]), LIBRARIES[name](place.store)];
    const ended = await inTransaction(async (tx) => [tx, await app.dispatch(Task, 'kept', { tx })]);
    await inTransaction(() =>
      expect(app.dispatch(Task, 'late', { tx: ended[0] })).rejects.toThrow(
        /would outlive a rollback|has ended|UNSAFE_TRANSACTION/,
      ),
    );
    expect((await app.list()).items).toMatchObject([{ payload: 'kept' }]);
  },
);

it.each(['top-level', 'nested'])('refuses a %s tx of Drizzle that is first used after its rollback', async (level) => {
  const place = POSTGRES.fresh();
  const [app, db] = [appOn(place, [Task]), drizzle(pgPool(place.store))];
  await db.transaction((tx) => app.dispatch(Task, 'kept', { tx }));
  const rolledBack = (parent) => parent.transaction((tx) => Promise.reject(tx)).catch((tx) => tx);
  const earlier = await rolledBack(db);
  await db.transaction(async (tx) => {
    const ended = level === 'nested' ? await rolledBack(tx) : earlier;
    await expect(app.dispatch(Task, 'late', { tx: ended })).rejects.toThrow('would outlive a rollback');
  });
  expect((await app.list()).items).toMatchObject([{ payload: 'kept' }]);
});

describe('a key that is held, in a transaction on PostgreSQL', () => {
  async function setUp() {
    const place = POSTGRES.fresh();
    const pool = pgPool(place.store);
    await pool.query(`CREATE TABLE ${place.namespace} AS SELECT 'old' AS text`);
    const Index = define('index', {
      run: async () => (await pool.query(`SELECT text FROM ${place.namespace}`)).rows[0].text,
    });
    const app = appOn(place, [Index, Task]);
    const holder = await app.dispatch(Index, undefined, { key: 'k' });
    const tx = closed(await pool.connect(), (own) => own.release(true));
    const start = () => Promise.all([app.operator().start(), app.worker().start()]);
    return { app, holder, tx, start, update: `UPDATE ${place.namespace} SET text = 'new'` };
  }

  it('has a holder that has not started wait for the commit', async () => {
    const { app, holder, tx, start, update } = await setUp();
    await tx.query(`BEGIN; ${update}`);
    expect((await app.dispatch('index', undefined, { key: 'k', tx })).id).toBe(holder.id);
    await start();
    await app.result(await app.dispatch(Task));
    await tx.query('COMMIT');
    expect(await app.result(holder)).toBe('new');
  });

  it('gives a serialization failure if the holder has ended since the snapshot', async () => {
    const { app, holder, tx, start, update } = await setUp();
    await tx.query(`BEGIN ISOLATION LEVEL REPEATABLE READ; ${update}`);
    await start();
    await reaches(app, holder.id, 'finished');
    await expect(app.dispatch('index', undefined, { key: 'k', tx })).rejects.toMatchObject({ code: '40001' });
  });
});

describe("an app's own SQLite file", () => {
  const FULL = 2;
  const syncOfNewConnection = (path) =>
    closed(new Sqlite(path), (db) => db.close())
      .exec('SELECT * FROM sqlite_schema')
      .pragma('synchronous', { simple: true });

  it('keeps its journal mode, and with it the syncing of its commits', async () => {
    const path = join(folder(), 'app.db');
    new Sqlite(path).exec('CREATE TABLE users (id integer PRIMARY KEY)').close();
    const app = await runningApp({ store: `sqlite:${path}` }, [Task]);
    expect(await app.result(await app.dispatch(Task, 1))).toBe(1);
    expect(syncOfNewConnection(path)).toBe(FULL);
  });

  it('has the commits of a connection that is given as tx synced, also in WAL mode', async () => {
    const place = SQLITE.fresh();
    const app = appOn(place, [Task]);
    await app.migrate();
    const [db, inTransaction] = LIBRARIES['better-sqlite3'](place.store);
    const read = (name) => Number(db.pragma(name, { simple: true }));
    await inTransaction(async (tx) => {
      await app.dispatch(Task, 1, { tx });
      // The setting cannot change within a transaction, but a checkpoint after the commit syncs the log too.
      expect(read('wal_autocheckpoint')).toBe(1);
    });
    await expect.poll(() => [read('synchronous'), read('wal_autocheckpoint')]).toEqual([FULL, 1000]);
  });
});

it('is ignored by the test kit', async () => {
  const app = createTestApp({ operations: [Task] });
  await app.dispatch(Task, 1, { tx: {} });
  await app.assertScheduled(Task, { count: 1 });
});
