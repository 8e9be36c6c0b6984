import { setTimeout as sleep } from 'node:timers/promises';
import { startPgBouncer, startPostgres } from '@operant/servers';
import { describe, expect, it, onTestFinished } from 'vitest';
import { appOn, countsReach, define, gate, payloads, reaches, runningApp } from '../support/apps.ts';
import { owned, POSTGRES, POSTGRES_REDIS } from '../support/backends.ts';
import { pgPool } from '../support/clients.ts';

async function begin(url) {
  const tx = await pgPool(url).connect();
  await tx.query('BEGIN');
  onTestFinished(() => tx.release(true));
  return tx;
}

describe('a table that is locked', () => {
  it.each(['directly', 'behind PgBouncer'])('is named in the error, and collects no connections, %s', async (way) => {
    const server = await owned(startPostgres(['fsync=off']));
    const store = way === 'directly' ? server.url : (await owned(startPgBouncer(server))).url;
    const Task = define('task');
    const [app, observer] = [appOn({ store }, [Task]), pgPool(server.url)];
    await app.dispatch(Task);
    const tx = await begin(server.url);
    await tx.query('LOCK TABLE operant.operation_rows');

    let [most, error] = [0, undefined];
    const calls = [];
    for (const end = Date.now() + 11_000; Date.now() < end; await sleep(100)) {
      const call = Promise.all([app.dispatch(Task), app.list()]).catch((thrown) => {
        error ??= thrown;
      });
      calls.push(call);
      const { rows } = await observer.query("SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'");
      most = Math.max(most, rows.length);
    }
    await tx.query('COMMIT');
    await Promise.all(calls);
    expect(most).toBeLessThanOrEqual(8);
    expect(error).toMatchObject({
      code: 'UNAVAILABLE',
      message: expect.stringMatching(/lock on operant\.operation_rows.*process \d+/),
    });
    expect((await app.dispatch(Task)).state).toBe('scheduled');
  });

  it('against writes alone does not make live workers look dead', async () => {
    const [place, release] = [POSTGRES_REDIS.fresh(), gate()];
    const Once = define('once', { onInterrupt: 'fail', run: () => release.opened });
    const app = await runningApp(place, [Once], { lease: 500 });
    const { id } = await app.dispatch(Once);
    await reaches(app, id, 'running');
    const tx = await begin(place.store);
    await tx.query(`LOCK TABLE operant_${place.namespace}.entry_rows IN EXCLUSIVE MODE`);
    await sleep(4000);
    await tx.query('COMMIT');
    release.open('done');
    expect(await app.result(id)).toBe('done');
  });
});

describe.each([POSTGRES, POSTGRES_REDIS])(
  "on $name, a user's open transaction that has replaced operations by key",
  (backend) => {
    const Keyed = define('keyed', { ifExists: 'replace', run: (op) => op.payload });
    const Limited = define('limited', {
      ifExists: 'replace',
      limit: { by: (n) => n % 2, concurrency: 1 },
      run: (op) => op.payload,
    });
    const Other = define('other');
    const classes = [Keyed, Limited, Other];

    it.each([
      ['due', 'COMMIT'],
      ['queued', 'COMMIT'],
      ['queued', 'ROLLBACK'],
    ])('that are %s holds up only those, until its %s', async (state, end) => {
      const place = backend.fresh();
      const app = appOn(place, classes);
      const items = (count, change) =>
        payloads(count).map(({ payload }) => ({ key: payload, payload: change(payload) }));
      const first = await app.dispatch(Other, undefined, { queue: 'other' });
      const held = await app.scheduleMany(
        Keyed,
        items(40, (n) => n),
      );
      const inLine = (
        await app.scheduleMany(
          Limited,
          items(3, (n) => 2 * n),
        )
      )[1];
      await app.dispatch(Keyed, 0, { key: 'dependant', ifExists: 'keep', after: first });
      await app.scheduleMany(Keyed, payloads(500));
      if (state === 'queued') await app.operator().queue();

      const tx = await begin(place.store);
      await app.scheduleMany(
        Keyed,
        items(40, (n) => n + 100),
        { tx },
      );
      await app.dispatch(Limited, 102, { key: 1, tx });
      await app.dispatch(Keyed, 1, { key: 'dependant', tx });
      const waiting = app.dispatch(Keyed, 7, { key: 'dependant', ifExists: 'keep' });
      await Promise.all([app.operator().start(), app.worker({ concurrency: 2 }).start()]);

      await expect.poll(async () => (await app.counts({ name: Keyed })).finished).toBe(500);
      const free = await app.dispatch(Other, undefined, { key: 'free', queue: 'other' });
      await app.dispatch(Other, undefined, { after: held[0] });
      const others = [free, await app.dispatch(Other, undefined, { after: free }), await app.dispatch(Limited, 1)];
      await Promise.all(others.map((record) => app.result(record)));
      expect((await app.get(held[0].id)).attempts).toBe(0);

      await tx.query(end);
      await waiting;
      const shift = end === 'COMMIT' ? 100 : 0;
      expect(await Promise.all([...held, inLine].map((record) => app.result(record)))).toEqual(
        [...held, inLine].map(({ payload }) => payload + shift),
      );
      await countsReach(app, { scheduled: 0, waiting: 0, queued: 0, running: 0 });
      expect(app.logger.lines.filter(({ level }) => level === 'error')).toEqual([]);
    });
  },
);

it('names the lock when a call has waited too long for a key', async () => {
  const [place, Task] = [POSTGRES.fresh(), define('task')];
  const app = appOn(place, [Task]);
  await app.dispatch(Task, 1, { key: 'k', tx: await begin(place.store) });
  await expect(app.dispatch(Task, 2, { key: 'k' })).rejects.toThrow(/locked by an open transaction/);
});
