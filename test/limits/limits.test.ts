import { setTimeout as sleep } from 'node:timers/promises';
import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { appOn, countsReach, define, gate, payloads, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';

const by = ({ tenant }) => tenant;
const ofTenants = (count, tenants) =>
  Array.from({ length: count }, (_, n) => ({ payload: { n, tenant: `t${n % tenants}` } }));

describe.each(BACKENDS)('limits on $name', ({ fresh }) => {
  it.each([1, 3])(
    'hold a concurrency of %i over two Operators and two workers, with one hook each',
    async (concurrency) => {
      const [live, most, started] = [{}, {}, {}];
      let hooks = 0;
      const run = async ({ payload: { n, tenant } }) => {
        live[tenant] = (live[tenant] ?? 0) + 1;
        most[tenant] = Math.max(most[tenant] ?? 0, live[tenant]);
        started[tenant] = [...(started[tenant] ?? []), n];
        await sleep(n % 5);
        live[tenant]--;
      };
      const [place, Task] = [fresh(), define('task', { run, queue: () => hooks++, limit: { by, concurrency } })];
      const [app] = await Promise.all([1, 2].map(() => runningApp(place, [Task])));
      await app.scheduleMany(Task, ofTenants(200, 4));
      await countsReach(app, { finished: 200 });
      expect(Math.max(...Object.values(most))).toBeLessThanOrEqual(concurrency);
      expect(hooks).toBe(200);
      if (concurrency === 1)
        for (const order of Object.values(started)) expect(order).toEqual(order.toSorted((a, b) => a - b));
    },
  );

  it('keep a rate with no Operator after the first pass', async () => {
    const Task = define('task', { limit: { rate: { max: 4, per: 300 } } });
    const app = appOn(fresh(), [Task]);
    await app.scheduleMany(Task, payloads(14));
    await app.operator().queue();
    expect(await app.counts()).toMatchObject({ queued: 4, waiting: 10 });
    await app.worker().start();
    await countsReach(app, { finished: 14 });
    const starts = (await app.list()).items.map(({ startedAt }) => +startedAt).sort();
    for (const [index, start] of starts.slice(4).entries()) expect(start - starts[index]).toBeGreaterThanOrEqual(300);
  });

  it('cost no slot and no try, let another tenant by, and hand on the place of one that is canceled', async () => {
    const held = gate();
    const Task = define('task', {
      run: ({ payload }) => payload.tenant === 't0' && held.opened,
      tries: 1,
      limit: { by, concurrency: 1 },
    });
    const app = await runningApp(fresh(), [Task], {}, { concurrency: 3 });
    const [first, second] = await app.scheduleMany(Task, ofTenants(500, 1));
    await app.result(await app.dispatch(Task, { tenant: 'other' }));
    await countsReach(app, { running: 1, waiting: 499 });
    await expect.poll(() => app.limits()).toMatchObject([{ name: 'task', group: 't0', active: 1, concurrency: 1 }]);
    expect(await app.get(second.id)).toMatchObject({
      attempts: 0,
      group: 't0',
      reason: expect.stringMatching(/limit/),
    });
    await expect(app.dispatchNow(Task, { tenant: 't0' })).rejects.toMatchObject({ code: 'OPERATION_POSTPONED' });
    await app.cancel(first.id);
    await reaches(app, second.id, 'running');
    held.open();
  });

  it('postpone a whole group, also what was already queued', async () => {
    let until = 0;
    const run = (task) => {
      if (task.payload.n > 0 || task.attempt > 1) return;
      until = +task.now() + 700;
      task.postpone({ until: new Date(until), group: true });
    };
    const Task = define('task', { run, limit: { by, concurrency: 3 } });
    const app = appOn(fresh(), [Task]);
    await app.scheduleMany(Task, ofTenants(6, 1));
    await app.operator().queue();
    await Promise.all([app.worker({ concurrency: 1 }).start(), app.operator().start()]);
    await countsReach(app, { finished: 6 });
    expect((await app.list()).items.filter(({ startedAt }) => +startedAt < until)).toEqual([]);
  });

  it('follow a deploy that raises a rate', async () => {
    const [place, task] = [fresh(), (max) => define('task', { limit: { rate: { max, per: '1h' } } })];
    const old = await runningApp(place, [task(1)]);
    await old.scheduleMany('task', payloads(4));
    await countsReach(old, { finished: 1, waiting: 3 });
    await old.close();
    await countsReach(await runningApp(place, [task(100)]), { finished: 4 });
  });

  it('count the claims of outside consumers', async () => {
    const Task = define('task', { limit: { concurrency: 2 } });
    const app = appOn(fresh(), [Task]);
    await app.scheduleMany(Task, payloads(4));
    await app.operator().queue();
    const claims = await app.claim({ count: 4 });
    expect(claims.map(({ record }) => record.payload)).toEqual([0, 1]);
    await claims[1].release();
    expect((await app.claim({ count: 4, wait: '30s' })).map(({ record }) => record.payload)).toEqual([1]);
  });
});

it('follows the clock of the test kit, and serves higher priorities first', async () => {
  const ran = [];
  const Task = define('task', { run: ({ payload }) => ran.push(payload), limit: { rate: { max: 2, per: '1h' } } });
  const app = createTestApp({ operations: [Task] });
  await app.scheduleMany(Task, payloads(5));
  await app.advance('59m');
  await app.dispatch(Task, 'urgent', { priority: 5 });
  await app.advance('59s');
  expect(ran).toEqual([0, 1]);
  await app.advance('1s');
  expect(ran).toEqual([0, 1, 'urgent', 2]);
  await app.advance('1 day');
  expect([ran.length, await app.limits()]).toEqual([6, []]);
});

it('queues only a few of a group whose limit is wide, so another group is not behind them all', async () => {
  const Task = define('task', { limit: { by } });
  const app = appOn(BACKENDS[0].fresh(), [Task]);
  await app.scheduleMany(Task, ofTenants(100, 1));
  await app.operator().queue();
  expect(await app.counts()).toMatchObject({ queued: 16, waiting: 84 });
  await app.worker().start();
  await countsReach(app, { finished: 100 });
});

it('names what is wrong with a limit', async () => {
  expect(() => define('task', { limit: { concurrency: 0 } })).toThrow(/concurrency of limit in task is 0/);
  expect(() => define('task', { limit: { rate: { max: 1 } } })).toThrow(/rate.per of limit in task is undefined/);
  const [Task, Free] = [
    define('task', { limit: { by } }),
    define('free', { run: (free) => free.postpone({ group: true }) }),
  ];
  const app = createTestApp({ operations: [Task, Free] });
  await expect(app.dispatch(Task, {})).rejects.toThrow(
    /group that the limit of task made from its payload is undefined/,
  );
  await expect(app.dispatchNow(Free)).rejects.toThrow(/postpones its group, but has none/);
});
