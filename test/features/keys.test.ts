import { describe, expect, it } from 'vitest';
import { appOn, countsReach, define, gate, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS, POSTGRES } from '../support/backends.ts';
import { pgPool } from '../support/clients.ts';
import { deployment } from '../support/processes.ts';

describe.each(BACKENDS)('keys on $name', ({ fresh }) => {
  it('give 50 racing calls of five apps one record', async () => {
    const [place, Task] = [fresh(), define('task')];
    const apps = Array.from({ length: 5 }, () => appOn(place, [Task]));
    const records = await Promise.all(
      Array.from({ length: 50 }, (_, n) => apps[n % 5].dispatch(Task, n, { key: 'k' })),
    );
    expect(new Set(records.map(({ id, payload }) => `${id} ${payload}`)).size).toBe(1);
    expect(await apps[0].counts()).toMatchObject({ scheduled: 1 });
  });

  it('are any text, belong to their class, and find, move and cancel their operation', async () => {
    const [Task, Other] = [define('task'), define('other')];
    const app = appOn(fresh(), [Task, Other]);
    const keys = ['', ' ', 'a', 'A', 'a\tb\n', '\0', '\ud800', '\ud801', "'; --", 'é'.repeat(10_000), '__proto__'];
    const records = await app.scheduleMany(
      Task,
      [...keys, ...keys].map((key) => ({ key, at: 'in 1h' })),
    );
    expect(await app.counts()).toMatchObject({ scheduled: keys.length });
    for (const [index, key] of keys.entries())
      expect(await app.get(Task, { key })).toMatchObject({ id: records[index].id, key });
    expect(await app.get(Other, { key: 'a' })).toBeUndefined();
    expect(await app.reschedule(Task, { key: 'a' }, '2040-01-01T00:00Z')).toBe(true);
    expect([await app.cancel(Task, { key: 'a' }), await app.cancel('task', { key: 'a' })]).toEqual([true, false]);
    expect(await app.get(Task, { key: 'a' })).toMatchObject({
      state: 'canceled',
      shouldRunAt: new Date('2040-01-01Z'),
    });
  });

  it('debounce with replace, and leave one successor behind a running holder', async () => {
    const [held, ran] = [gate(), []];
    const run = async ({ payload }) => {
      ran.push(payload.n);
      await held.opened;
    };
    const Task = define('task', { run, key: ({ user }) => user, ifExists: 'replace' });
    const app = await runningApp(fresh(), [Task]);
    const first = await app.schedule(Task, 'in 1h', { user: 7, n: 1 });
    expect(await app.dispatch(Task, { user: 7, n: 2 })).toMatchObject({ id: first.id, payload: { n: 2 } });
    await reaches(app, first.id, 'running');
    const [third, fourth] = await Promise.all([3, 4].map((n) => app.dispatch(Task, { user: 7, n })));
    expect(fourth).toMatchObject({ id: third.id, state: 'waiting' });
    held.open();
    await app.result(fourth);
    expect(ran).toEqual([2, 4]);
  });

  it('stay held for uniqueFor whatever keep says, until the record is deleted', async () => {
    const [place, Task] = [fresh(), define('task', { keep: 0 })];
    const app = await runningApp(place, [Task], { lease: 400 });
    const kept = await app.dispatch(Task, 1, { key: 'kept', uniqueFor: '1h' });
    await app.result(kept);
    await app.dispatch(Task, 1, { key: 'brief', uniqueFor: 200 });
    await expect.poll(() => app.get(Task, { key: 'brief' })).toBeUndefined();
    expect(await app.dispatch(Task, 2, { key: 'kept', ifExists: 'replace' })).toMatchObject({
      id: kept.id,
      payload: 1,
    });
    await app.delete(kept.id);
    expect(await app.dispatch(Task, 3, { key: 'kept' })).toMatchObject({ payload: 3 });
  });

  it('are not shared by a retry or by dispatchNow', async () => {
    const Task = define('task', { key: () => 'k' });
    const app = appOn(fresh(), [Task]);
    const old = await app.dispatch(Task);
    await app.cancel(old.id);
    const fresher = await app.dispatch(Task);
    expect(await app.retry(old.id)).toBe(false);
    await expect(app.dispatchNow(Task)).rejects.toMatchObject({ code: 'KEY_HELD', id: fresher.id });
    await app.cancel(fresher.id);
    expect(await app.retry(old.id)).toBe(true);
    expect((await app.dispatch(Task)).id).toBe(old.id);
    await app.dispatch(Task, undefined, { ifExists: 'replace', uniqueFor: '1h' });
    await app.cancel(old.id);
    expect(await app.retry(fresher.id)).toBe(false);
  });
});

it('gives processes that race for a key one record, which the CLI finds', async () => {
  const { cli } = deployment(POSTGRES.fresh());
  const ids = await Promise.all([1, 2, 3, 4].map(async () => (await cli('dispatch', 'task', '--key', 'k 1')).stdout));
  expect(new Set(ids).size).toBe(1);
  expect((await cli('show', 'task', '--key', 'k 1')).stdout).toMatch(new RegExp(`${ids[0]}[^]*key +k 1`));
  expect((await cli('cancel', 'task', '--key', 'k 1')).stdout).toBe('Canceled 1 operation.');
});

it.each(['COMMIT', 'ROLLBACK'])('holds a key and a dependant in a transaction until its %s', async (end) => {
  const [place, Task] = [POSTGRES.fresh(), define('task')];
  const app = await runningApp(place, [Task]);
  const tx = await pgPool(place.store).connect();
  await tx.query('BEGIN');
  const inside = await app.dispatch(Task, 1, { key: 'k', tx });
  expect((await app.dispatch(Task, 2, { key: 'k', tx })).id).toBe(inside.id);
  const dependant = await app.dispatch(Task, 3, { after: [inside], tx });
  const outside = app.schedule(Task, 'in 1h', 4, { key: 'k', uniqueFor: '1h' });
  await app.result(await app.dispatch(Task, 5));
  expect(await app.counts()).toMatchObject({ finished: 1, scheduled: 0, waiting: 0 });
  await tx.query(end);
  tx.release();
  const { id } = await outside;
  if (end === 'ROLLBACK') expect([id === inside.id, await app.get(dependant.id)]).toEqual([false, undefined]);
  else await countsReach(app, { finished: 3 });
});
