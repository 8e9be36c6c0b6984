import { setTimeout as sleep } from 'node:timers/promises';
import { startPgBouncer } from '@operant/servers';
import { sql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import { CompiledQuery, Kysely, sql as kyselySql, PostgresDialect } from 'kysely';
import { describe, expect, inject, it } from 'vitest';
import { appOn, countsReach, define, payloads, runningApp } from '../support/apps.ts';
import { owned, POSTGRES, POSTGRES_REDIS } from '../support/backends.ts';
import { pgPool, redisClient } from '../support/clients.ts';

const Task = define('task', { run: (op) => op.payload });
const ROLLBACK = new Error('roll back');

/** Each runs `work(tx)` in a transaction, with the lines that docs/sql.md gives. */
const TRANSACTIONS = {
  async pg(pool, work) {
    const client = await pool.connect();
    await client.query('BEGIN');
    await work(client)
      .then(
        () => client.query('COMMIT'),
        (error) => client.query('ROLLBACK').then(() => Promise.reject(error)),
      )
      .finally(() => client.release());
  },
  Kysely: (pool, work) =>
    new Kysely({ dialect: new PostgresDialect({ pool }) }).transaction().execute(async (trx) => {
      await kyselySql`SELECT 1`.execute(trx);
      await work({ query: (text, values) => trx.executeQuery(CompiledQuery.raw(text, values)) });
    }),
  async Drizzle(pool, work) {
    const client = await pool.connect();
    try {
      await drizzle(client).transaction(async (trx) => {
        await trx.execute(sql`SELECT 1`);
        await work(client);
      });
    } finally {
      client.release();
    }
  },
};

describe.each(Object.entries(TRANSACTIONS))('a transaction of %s', (_, inTransaction) => {
  it('takes its operations with it, whether it commits or rolls back', async () => {
    const place = POSTGRES_REDIS.fresh();
    const [app, pool] = [await runningApp(place, [Task]), pgPool(place.store)];
    const rolledBack = inTransaction(pool, async (tx) => {
      await app.dispatch(Task, 'never', { tx, id: 'x' });
      await app.scheduleMany(Task, payloads(1500), { tx });
      throw ROLLBACK;
    });
    await expect(rolledBack).rejects.toBe(ROLLBACK);

    await inTransaction(pool, async (tx) => {
      const record = await app.dispatch(Task, 'kept', { tx, id: 'x' });
      expect(await app.schedule(Task, '1h', 'kept', { tx, id: 'x' })).toEqual(record);
      await expect(app.dispatch(Task, 'other', { tx, id: 'x' })).rejects.toMatchObject({ code: 'ID_CONFLICT' });
      await app.scheduleMany(Task, payloads(3), { tx });
      await app.result(await app.dispatch(Task, 'beside'));
      await sleep(1200);
      expect((await app.list()).items.map((item) => item.payload)).toEqual(['beside']);
    });
    expect(await app.result('x')).toBe('kept');
    await countsReach(app, { finished: 5, scheduled: 0 });
  });
});

describe('the PostgreSQL store', () => {
  it('refuses a pool as a transaction', async () => {
    const place = POSTGRES.fresh();
    await expect(appOn(place, [Task]).dispatch(Task, 1, { tx: pgPool(place.store) })).rejects.toThrow(
      'A pool has no transaction',
    );
  });

  it('counts maxPending for a transaction too', async () => {
    const place = POSTGRES.fresh();
    const [app, pool] = [appOn(place, [Task]), pgPool(place.store)];
    await TRANSACTIONS.pg(pool, (tx) => app.dispatch(Task, 1, { tx, maxPending: 1 }));
    await expect(TRANSACTIONS.pg(pool, (tx) => app.dispatch(Task, 2, { tx, maxPending: 1 }))).rejects.toMatchObject({
      code: 'QUEUE_FULL',
    });
  });

  it('has columns that a person can query, and refuses a newer format', async () => {
    const place = POSTGRES.fresh();
    const pool = pgPool(place.store);
    await appOn(place, [Task]).dispatch(Task, { userId: 7 });
    const { rows } = await pool.query(`SELECT name, queue, state, payload FROM operant_${place.namespace}.records`);
    expect(rows).toEqual([{ name: 'task', queue: 'default', state: 'scheduled', payload: { userId: 7 } }]);
    await pool.query(`UPDATE operant_${place.namespace}.format SET version = 99`);
    await expect(appOn(place, [Task]).counts()).rejects.toMatchObject({ code: 'NEWER_FORMAT' });
  });

  it('serves a user who may not create anything, once it is migrated', async () => {
    const place = POSTGRES.fresh();
    const [pool, role] = [pgPool(place.store), place.namespace];
    await pool.query(`CREATE ROLE ${role} LOGIN PASSWORD 'pw'`);
    const restricted = {
      ...place,
      store: Object.assign(new URL(place.store), { username: role, password: 'pw' }).href,
    };
    await expect(appOn(restricted, [Task]).counts()).rejects.toMatchObject({ code: 'ACCESS_DENIED' });
    await appOn(place, [Task]).migrate();
    await pool.query(`GRANT pg_read_all_data, pg_write_all_data TO ${role}`);
    const app = await runningApp(restricted, [Task]);
    expect(await app.result(await app.dispatch(Task, 1))).toBe(1);
  });

  it.each([POSTGRES, POSTGRES_REDIS])('works behind a transaction pooler, on $name', async (backend) => {
    const bouncer = await owned(startPgBouncer({ port: Number(new URL(inject('postgres')).port) }));
    const app = await runningApp({ ...backend.fresh(), store: bouncer.url }, [Task]);
    await app.scheduleMany(Task, [...payloads(500), { at: '300ms' }]);
    await countsReach(app, { finished: 501 });
  });

  it('puts nothing on Redis for an operation that is a year ahead', async () => {
    const place = POSTGRES_REDIS.fresh();
    const app = appOn(place, [Task]);
    await app.schedule(Task, 'in 1 year', 1);
    await app.operator().queue();
    expect(await redisClient(place.transport).keys(`*${place.namespace}*`)).toEqual([]);
  });

  it('finds rows by index when the table has grown since its plans were made', async () => {
    const place = POSTGRES.fresh();
    const [pool, table] = [pgPool(place.store), `operant_${place.namespace}.operation_rows`];
    const app = await runningApp(place, [Task]);
    await pool.query(`ALTER TABLE ${table} SET (autovacuum_enabled = off)`);
    await pool.query(`VACUUM ANALYZE ${table}`);
    await app.result(await app.dispatch(Task, 1));
    await pool.query(`INSERT INTO ${table} SELECT n, NULL, '' FROM generate_series(100001, 300000) AS n`);
    await app.scheduleMany(Task, payloads(1500));
    await countsReach(app, { finished: 1501 });
    // A connection reports its statistics when it ends.
    await app.close();
    const sql = `SELECT n_tup_upd::integer AS updated, seq_tup_read + idx_tup_fetch < 100000 AS by_index
      FROM pg_stat_user_tables WHERE relid = $1::regclass`;
    await expect
      .poll(async () => (await pool.query(sql, [table])).rows)
      .toEqual([{ updated: 3 * 1501, by_index: true }]);
    await pool.query(`DROP TABLE ${table} CASCADE`);
  });
});
