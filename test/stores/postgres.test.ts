import { startPgBouncer, startPostgres } from '@operant/servers';
import { createMonitor } from 'operant/monitor';
import { describe, expect, inject, it, onTestFinished } from 'vitest';
import { appOn, countsReach, define, payloads, runningApp } from '../support/apps.ts';
import { owned, POSTGRES, POSTGRES_REDIS } from '../support/backends.ts';
import { pgPool, redisClient } from '../support/clients.ts';

const Task = define('task', { run: (op) => op.payload });

describe('the PostgreSQL store', () => {
  it('counts maxPending for a transaction too', async () => {
    const place = POSTGRES.fresh();
    const [app, pool] = [appOn(place, [Task]), pgPool(place.store)];
    const tx = await pool.connect();
    await tx.query('BEGIN');
    await app.dispatch(Task, 1, { tx, maxPending: 1 });
    await tx.query('COMMIT; BEGIN');
    await expect(app.dispatch(Task, 2, { tx, maxPending: 1 })).rejects.toMatchObject({ code: 'QUEUE_FULL' });
    tx.release(true);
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

  it('leaves no LISTEN for the other clients of a transaction pooler', async () => {
    const bouncer = await owned(startPgBouncer({ port: Number(new URL(inject('postgres')).port) }));
    const app = await runningApp({ ...POSTGRES.fresh(), store: bouncer.url }, [Task]);
    await app.result(await app.schedule(Task, '300ms'));
    await app.close();
    const pool = pgPool(bouncer.url);
    const ask = () => pool.query('SELECT pg_sleep(0.1), array(SELECT pg_listening_channels()) AS channels');
    expect((await Promise.all(Array.from({ length: 10 }, ask))).flatMap(({ rows }) => rows[0].channels)).toEqual([]);
  });

  it('names a transaction that keeps vacuum from its work, until it has ended', async () => {
    const { url: store } = await owned(startPostgres(['fsync=off']));
    const app = await runningApp({ store }, [Task], {}, { concurrency: 200 });
    const report = await pgPool(`${store}?application_name=report`).connect();
    onTestFinished(() => report.release(true));
    await report.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    expect(await app.attention()).toEqual([]);
    await app.scheduleMany(Task, payloads(11_000));
    await expect.poll(() => app.attention()).toMatchObject([{ kind: 'old-transaction' }]);
    expect((await app.doctor()).filter(({ check }) => check === 'vacuum')).toMatchObject([
      { level: 'warning', message: expect.stringContaining(`process ${report.processID} (report)`) },
    ]);
    expect(await createMonitor(app).metrics()).toContain('operant_attention{kind="old-transaction",level="warning"} 1');
    await report.query('COMMIT');
    await expect.poll(() => app.attention()).toEqual([]);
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
