import { setTimeout as sleep } from 'node:timers/promises';
import { startPostgres } from '@operant/servers';
/** Servers, databases and clients that are set up in other ways than the default. */
import pg from 'pg';
import { expect, inject, it, onTestFinished } from 'vitest';
import { appOn, countsReach, define, payloads, reaches, runningApp } from '../support/apps.ts';
import { freshNamespace, owned, POSTGRES } from '../support/backends.ts';
import { pgPool } from '../support/clients.ts';

const Task = define('task', { run: (op) => op.payload });

async function createDatabase(options = '') {
  const name = freshNamespace();
  await pgPool(inject('postgres')).query(`CREATE DATABASE ${name} ${options}`);
  return Object.assign(new URL(inject('postgres')), { pathname: name }).href;
}

it.each([
  'search_path=elsewhere',
  'default_transaction_isolation=serializable',
  'standard_conforming_strings=off',
  'DateStyle=German',
])('works with %s in the options of the URL', async (setting) => {
  const place = POSTGRES.fresh();
  const app = await runningApp({ ...place, store: `${place.store}?options=${encodeURIComponent(`-c ${setting}`)}` }, [
    Task,
  ]);
  await app.scheduleMany(Task, payloads(600));
  expect(await app.result(await app.dispatch(Task, 'a\\b', { key: 'k' }))).toBe('a\\b');
  await countsReach(app, { finished: 601 });
});

it("works whatever pg's type parsers are set to", async () => {
  for (const type of ['JSON', 'JSONB', 'INT8', 'INT4', 'TEXT'].map((name) => pg.types.builtins[name])) {
    const parser = pg.types.getTypeParser(type);
    pg.types.setTypeParser(type, (text) => `not ${text}`);
    onTestFinished(() => pg.types.setTypeParser(type, parser));
  }
  const app = await runningApp(POSTGRES.fresh(), [Task]);
  expect(await app.result(await app.dispatch(Task, { n: 1 }))).toEqual({ n: 1 });
});

it('starts, runs and tidies up under a publication of all tables', async () => {
  const store = await createDatabase();
  const pool = pgPool(store);
  await pool.query('CREATE PUBLICATION everything FOR ALL TABLES');
  const Brief = define('brief', { keep: 0, run: (op) => op.step('a', () => op.logger.info('x'.repeat(900))) });
  const app = await runningApp({ store }, [Brief]);
  for (let n = 0; n < 200; n++) await app.dispatch(Brief, 'y'.repeat(900), { key: n });
  await countsReach(app, { scheduled: 0, queued: 0, running: 0, finished: 0 });
  const count = async (table) => Number((await pool.query(`SELECT count(*) FROM operant.${table}`)).rows[0].count);
  const tables = ['operation_rows', 'long_values', 'pending_index', 'ended_index', 'terms', 'claims', 'jobs'];
  await expect.poll(() => Promise.all(tables.map(count))).toEqual(tables.map(() => 0));
  await expect.poll(() => count('counters')).toBeLessThan(505);
  expect(app.logger.lines.filter(({ level }) => level !== 'info')).toEqual([]);
});

it.each(['WIN1252', 'LATIN1'])('refuses a database whose encoding is %s, with the cause', async (encoding) => {
  const store = await createDatabase(`ENCODING '${encoding}' TEMPLATE template0`);
  await expect(appOn({ store }, [Task]).worker().start()).rejects.toMatchObject({
    code: 'UNSUPPORTED',
    message: expect.stringMatching(new RegExp(`encoding ${encoding}.*UTF8`)),
  });
});

it('fails only the write that the server will never take, and leaves no operation running', async () => {
  const place = POSTGRES.fresh();
  const Returning = define('returning', { run: () => 'forbidden' });
  const Throwing = define('throwing', { tries: 1, run: () => Promise.reject(new Error('forbidden')) });
  const app = await runningApp(place, [Task, Returning, Throwing]);
  const schema = `operant_${place.namespace}`;
  await pgPool(place.store).query(`
    ALTER TABLE ${schema}.operation_rows ADD CONSTRAINT polite CHECK (concat(head, body) NOT LIKE '%forbidden%');
    ALTER TABLE ${schema}.entry_rows ADD CONSTRAINT polite CHECK (data NOT LIKE '%forbidden%')`);

  const outcomes = await Promise.allSettled(['a', 'forbidden', 'b'].map((text) => app.dispatch(Task, text)));
  expect(outcomes).toMatchObject([
    { status: 'fulfilled' },
    { reason: { code: 'INVALID_ARGUMENT' } },
    { status: 'fulfilled' },
  ]);
  const [returning, throwing] = await Promise.all([app.dispatch(Returning), app.dispatch(Throwing)]);
  await reaches(app, returning.id, {
    state: 'finished',
    attempts: 1,
    reason: expect.stringMatching(/result was not stored.*polite/),
  });
  await reaches(app, throwing.id, {
    state: 'failed',
    errors: [{ message: expect.stringMatching(/error was not stored.*polite/) }],
  });
});

it("gives a user's transaction at a stricter level the serialization failure that it expects", async () => {
  const place = POSTGRES.fresh();
  const app = appOn(place, [Task]);
  await app.counts();
  const tx = await pgPool(place.store).connect();
  onTestFinished(() => tx.release(true));
  await tx.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
  const own = await app.dispatch(Task, 1, { id: 'own', tx });
  expect(await app.dispatch(Task, 1, { id: 'own', tx })).toEqual(own);
  await app.dispatch(Task, 1, { id: 'other' });
  await expect(app.dispatch(Task, 1, { id: 'other', tx })).rejects.toMatchObject({ code: '40001' });
});

it('stores an operation while a commit that notifies is waiting for a replica', async () => {
  const { url } = await owned(startPostgres());
  const [app, pool] = [appOn({ store: url }, [define('task')]), pgPool(url)];
  await app.migrate();
  await pool.query("ALTER SYSTEM SET synchronous_commit = 'local'");
  await pool.query("ALTER SYSTEM SET synchronous_standby_names = 'absent'");
  await pool.query('SELECT pg_reload_conf()');
  const waitingFor = async (event) =>
    (await pool.query('SELECT pid FROM pg_stat_activity WHERE wait_event = $1', [event])).rows;
  // The server takes a moment to learn of the replica, and until then these commits do not wait.
  await expect
    .poll(() => {
      void pool
        .query('SET LOCAL synchronous_commit = on; CREATE TABLE t (); DROP TABLE t; NOTIFY other')
        .catch(() => {});
      return sleep(200).then(() => waitingFor('SyncRep'));
    })
    .not.toEqual([]);
  const dispatching = app.dispatch('task');
  await sleep(500);
  await pool.query('ALTER SYSTEM RESET synchronous_standby_names');
  await pool.query('SELECT pg_reload_conf()');
  expect((await dispatching).state).toBe('scheduled');
});
