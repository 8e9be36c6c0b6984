import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { appOn, countsReach, define, gate, runningApp } from '../support/apps.ts';
import { BACKENDS, REDIS } from '../support/backends.ts';
import { deployment } from '../support/processes.ts';

const EVERY_SECOND = '* * * * * *';
const ticksOf = async (app) => (await app.list({ limit: 1000 })).items.map(({ tick }) => +tick).sort();

describe.each(BACKENDS)('schedules on $name', ({ fresh }) => {
  it('make one operation for each tick among three Operators, and the runs take turns', async () => {
    const [place, held] = [fresh(), gate()];
    const Task = define('task', { run: () => held.opened, cron: EVERY_SECOND, missed: 'all' });
    const [app] = await Promise.all([1, 2, 3].map(() => runningApp(place, [Task])));
    await expect.poll(async () => (await app.counts()).waiting).toBeGreaterThanOrEqual(2);
    await app.unrepeat(Task, { key: null });
    await countsReach(app, { running: 1, queued: 0 });
    held.open();
    await countsReach(app, { scheduled: 0, waiting: 0, queued: 0, running: 0 });
    const ticks = await ticksOf(app);
    expect(ticks).toEqual(ticks.map((_, index) => ticks[0] - (ticks[0] % 1000) + index * 1000));
  });

  it('keep only their last tick while no worker runs, or all if missed says so', async () => {
    const options = {
      last: {},
      overlapping: { overlap: true },
      limited: { limit: { concurrency: 1 } },
      all: { missed: 'all' },
    };
    const classes = Object.entries(options).map(([name, own]) => define(name, { cron: EVERY_SECOND, ...own }));
    const app = appOn(fresh(), classes);
    await app.operator().start();
    await expect.poll(async () => (await app.counts({ name: 'all' })).waiting).toBeGreaterThanOrEqual(3);
    for (const Class of classes) await app.unrepeat(Class, { key: null });
    await app.worker().start();
    await countsReach(app, { scheduled: 0, waiting: 0, queued: 0, running: 0 });
    for (const name of ['last', 'overlapping', 'limited']) {
      const [newest, ...earlier] = (await app.list({ name })).items.sort((a, b) => b.tick - a.tick);
      expect([newest.state, ...new Set(earlier.map(({ state }) => state))]).toEqual(['finished', 'canceled']);
    }
    expect(await app.counts({ name: 'all' })).toMatchObject({ canceled: 0 });
  });

  it('go on beside one whose schema never settles', async () => {
    let hangs = false;
    const Hanging = define('hanging', {
      payload: z.any().refine(() => (hangs ? new Promise(() => {}) : Promise.resolve(true))),
    });
    const Task = define('task', { cron: EVERY_SECOND });
    const app = appOn(fresh(), [Hanging, Task], { lease: 400 });
    await app.repeat(Hanging, { cron: EVERY_SECOND });
    hangs = true;
    await Promise.all([app.operator().start(), app.worker().start()]);
    await expect.poll(async () => (await app.counts({ name: Task })).finished).toBeGreaterThan(1);
  });

  it('follow a deploy, which an old Operator does not undo', async () => {
    const place = fresh();
    const deploy = (options) => runningApp(place, [define('task', options)]);
    const app = await deploy({ cron: '@yearly' });
    await deploy({ cron: EVERY_SECOND });
    await expect.poll(async () => (await app.counts()).finished).toBeGreaterThan(0);
    expect((await app.schedules()).items).toMatchObject([
      { name: 'task', key: null, cron: EVERY_SECOND, timezone: 'UTC' },
    ]);
    await deploy({});
    await expect.poll(async () => (await app.schedules()).items).toEqual([]);
  });

  it('are listed soonest first, replaced by key and removed', async () => {
    const Task = define('task');
    const app = appOn(fresh(), [Task]);
    await Promise.all([1, 2, 3, 4, 5].map((key) => app.repeat(Task, { key, cron: '0 0 29 2 *', payload: key })));
    await app.repeat(Task, { key: 4, cron: '@hourly', payload: 4n });
    expect([await app.unrepeat(Task, { key: 2 }), await app.unrepeat(Task, { key: 2 })]).toEqual([true, false]);
    const first = await app.schedules({ limit: 3 });
    const rest = await app.schedules({ cursor: first.cursor });
    expect([[...first.items, ...rest.items].map(({ payload }) => payload), rest.cursor]).toEqual([[4n, 1, 3, 5], null]);
  });
});

describe('ticks', () => {
  const ticksIn = async (cron, now, span) => {
    const Task = define('task', { cron, timezone: 'America/New_York' });
    const app = createTestApp({ operations: [Task], now });
    await app.advance(span);
    return (await ticksOf(app)).map((tick) => new Date(tick).toISOString().slice(11, 16));
  };

  it('come once when the clocks go back or forward', async () => {
    expect(await ticksIn('30 1 * * *', '2027-11-07T00:00Z', '1 day')).toEqual(['05:30']);
    expect(await ticksIn('*/15 * * * *', '2027-11-07T04:59:59Z', '2h')).toHaveLength(8);
    expect(await ticksIn('30 2 * * *', '2027-03-14T00:00Z', '1 day')).toEqual(['07:30']);
  });

  it.each([
    ['last', ['02:00']],
    ['skip', []],
    ['all', ['01:00', '02:00']],
  ])('that pass while their queue is paused are dealt with as %s says', async (missed, expected) => {
    const ran = [];
    const Task = define('task', {
      cron: '@hourly',
      missed,
      run: ({ tick }) => ran.push(tick.toISOString().slice(11, 16)),
    });
    const app = createTestApp({ operations: [Task], now: '2030-01-01T00:00Z' });
    await app.queues.pause('default');
    await app.advance('150m');
    await app.queues.resume('default');
    await app.drain();
    expect(ran).toEqual(expected);
  });

  it('stay the same on a retry', async () => {
    const seen = [];
    const run = ({ tick, attempt, payload }) => {
      seen.push(`${payload} ${tick.toISOString()}`);
      if (attempt === 1) throw new Error('once');
    };
    const Task = define('task', { run, backoff: '5m' });
    const app = createTestApp({ operations: [Task], now: '2030-01-01T00:00Z' });
    await app.repeat(Task, { key: 'acme', cron: '0 9 * * *', timezone: 'asia/tokyo', payload: 'acme' });
    await app.advance('25h');
    expect(seen).toEqual(Array(2).fill('acme 2030-01-02T00:00:00.000Z'));
  });

  it.each([
    [{ cron: '0 0 31 4 *' }],
    [{ cron: '@daily', timezone: 'Mars/Base' }],
    [{ timezone: 'UTC' }],
    [{ cron: '@daily', missed: 'some' }],
  ])('that cannot be are refused at once: %j', (options) => {
    expect(() => define('task', options)).toThrow(expect.objectContaining({ code: 'INVALID_ARGUMENT' }));
  });
});

it("gives a schedule its class's key, and a window its zone", async () => {
  const Task = define('task', { key: (tenant) => tenant });
  const app = createTestApp({ operations: [Task], now: '2030-01-01T00:00Z' });
  const times = { cron: '0 2 * * *', timezone: 'Asia/Tokyo', window: { from: '22:00', to: '06:00' } };
  for (const payload of ['a', 'b']) await app.repeat(Task, { ...times, payload });
  await app.advance('17h');
  expect((await app.schedules()).items.map(({ key }) => key)).toEqual(['a', 'b']);
  expect(await app.counts()).toMatchObject({ finished: 2 });
});

it('keeps the runs of a schedule apart within the wider limit of its class', async () => {
  const held = gate();
  const Task = define('task', {
    run: ({ tick }) => tick && held.opened,
    cron: EVERY_SECOND,
    limit: { concurrency: 2 },
  });
  const app = await runningApp(REDIS.fresh(), [Task]);
  await expect.poll(async () => (await app.counts()).waiting).toBeGreaterThanOrEqual(2);
  await app.result(await app.dispatch(Task));
  await countsReach(app, { running: 1, finished: 1 });
  held.open();
});

it('shows and removes schedules in the CLI', async () => {
  const { app, cli } = deployment(REDIS.fresh());
  await app.repeat('task', { key: 'acme\u001b', cron: '0 0 29 2 *' });
  expect((await cli('schedules')).stdout).toMatch(/task +acme\S+ +0 0 29 2 \* +UTC +last +\d{4}-02-29T00:00/);
  expect(await cli('schedules', 'remove', 'task', '--key', 'acme\u001b')).toMatchObject({ exitCode: 0 });
  expect(JSON.parse((await cli('schedules', '--json')).stdout)).toEqual({ items: [], cursor: null });
});
