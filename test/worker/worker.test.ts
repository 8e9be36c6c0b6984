import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { aborted, appOn, countsReach, define, gate, payloads, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS, REDIS, SQLITE } from '../support/backends.ts';

describe.each(BACKENDS)('a worker on $name', (backend) => {
  it('runs an urgent operation before those queued earlier', async () => {
    const order = [];
    const Task = define('task', { run: (op) => order.push(op.payload) });
    const app = appOn(backend.fresh(), [Task]);
    await app.scheduleMany(Task, [{ payload: 'low', priority: -1 }, ...payloads(100)]);
    await app.operator().queue();
    await app.dispatch(Task, 'urgent', { priority: 1 });
    await app.operator().queue();
    await app.worker({ concurrency: 1 }).start();
    await countsReach(app, { finished: 102 });
    expect([order[0], order.at(-1)]).toEqual(['urgent', 'low']);
  });

  it('keeps the order at concurrency 1, through packing and hand-backs', async () => {
    const order = [];
    const Task = define('task', { run: (op) => order.push(op.payload) && op.payload % 301 < 3 && sleep(90) });
    const app = appOn(backend.fresh(), [Task]);
    await app.scheduleMany(
      Task,
      payloads(1200).map((item) => ({ ...item, id: `${9999 - item.payload}` })),
    );
    await app.operator().queue();
    await app.worker({ concurrency: 1 }).start();
    await countsReach(app, { finished: 1200 });
    expect(order).toEqual(payloads(1200).map((item) => item.payload));
  });

  it('lets no stuck operation hold up those packed behind it', async () => {
    const stuck = gate();
    const Task = define('task', { run: (op) => op.payload % 500 === 400 && stuck.opened });
    const app = appOn(backend.fresh(), [Task]);
    await app.scheduleMany(Task, payloads(2000));
    await app.operator().queue();
    await app.worker({ concurrency: 6 }).start();
    await countsReach(app, { finished: 1996, running: 4 });
    stuck.open();
    await countsReach(app, { finished: 2000 });
  });

  it('shares its slots among all queues, also one that a call made up', async () => {
    let [running, most] = [0, 0];
    const full = gate();
    const Task = define('task', {
      run: async () => {
        most = Math.max(most, ++running);
        if (running === 4) full.open();
        await full.opened;
        await sleep(2);
        running--;
      },
    });
    const app = await runningApp(backend.fresh(), [Task], {}, { concurrency: 4 });
    await app.scheduleMany(
      Task,
      payloads(90).map((item) => ({ ...item, queue: `q${item.payload % 3}` })),
    );
    await countsReach(app, { finished: 90 });
    expect(most).toBe(4);
  });

  it('serves only the queues that it is given', async () => {
    const Task = define('task');
    const app = await runningApp(backend.fresh(), [Task], {}, { queues: ['mail'] });
    const [other, mail] = await app.scheduleMany(Task, [{}, { queue: 'mail' }]);
    await app.result(mail);
    expect((await app.get(other.id)).state).toBe('queued');
  });

  it('stops by finishing what runs and handing back the rest, with no second hook', async () => {
    const [release, hooks] = [gate(), []];
    const Task = define('task', {
      queue: (op) => hooks.push(op.id),
      run: (op) => op.payload === 700 && release.opened,
    });
    const app = appOn(backend.fresh(), [Task]);
    const records = await app.scheduleMany(Task, payloads(1000));
    await app.operator().queue();
    const worker = app.worker({ concurrency: 1 });
    await worker.start();
    await reaches(app, records[700].id, 'running');
    const stopped = worker.stop();
    release.open();
    await stopped;
    await worker.done;
    expect(await app.counts()).toMatchObject({ finished: 701, queued: 299, running: 0 });
    await worker.start();
    await countsReach(app, { finished: 1000 });
    expect(hooks).toHaveLength(1000);
  });

  it('puts back what outlasts the grace at no cost of a try, unless it must not start twice', async () => {
    const run = (op) => op.attempt > 1 || aborted(op.signal);
    const [Again, Once] = [define('again', { tries: 1, run }), define('once', { onInterrupt: 'fail', run })];
    const app = appOn(backend.fresh(), [Again, Once]);
    const [again, once] = [await app.dispatch(Again), await app.dispatch(Once)];
    const worker = app.worker();
    await Promise.all([app.operator().start(), worker.start()]);
    await countsReach(app, { running: 2 });
    await worker.stop({ grace: '20ms' });
    expect(await app.get(once.id)).toMatchObject({ state: 'failed', errors: [{ code: 'INTERRUPTED' }] });
    await worker.start();
    await reaches(app, again.id, { state: 'finished', attempts: 2, errors: [] });
  });

  it('takes neither a slow run nor a long backlog for a loss', async () => {
    const calls = [];
    const Task = define('task', {
      queue: (op) => calls.push(`hook ${op.payload}`),
      run: (op) => calls.push(`run ${op.payload}`) && op.payload === 0 && sleep(4000),
    });
    const app = await runningApp(backend.fresh(), [Task], { lease: '1s' }, { concurrency: 1 });
    await app.scheduleMany(Task, payloads(2));
    await countsReach(app, { finished: 2 });
    expect(calls).toEqual(['hook 0', 'hook 1', 'run 0', 'run 1']);
  });
});

describe('a worker', () => {
  it('says so when work is due and no Operator runs', async () => {
    const Task = define('task');
    const app = appOn(SQLITE.fresh(), [Task]);
    await app.dispatch(Task);
    await app.worker().start();
    await expect.poll(() => app.logger.text()).toContain('no Operator is running');
  });

  it('gives way to an urgent operation in the middle of a packed job', async () => {
    const order = [];
    const Task = define('task', { run: (op) => order.push(op.payload) && sleep(op.payload < 2700 ? 0 : 20) });
    const app = appOn(REDIS.fresh(), [Task]);
    await app.worker({ queues: ['none'], concurrency: 1 }).start();
    await app.scheduleMany(Task, payloads(3500));
    await app.operator().start();
    await countsReach(app, { queued: 3500 });
    await app.worker({ concurrency: 1 }).start();
    await expect.poll(() => order.length).toBeGreaterThan(2800);
    const urgent = await app.dispatch(Task, 'urgent', { priority: 1 });
    await expect.poll(async () => (await app.get(urgent.id)).queuedAt).not.toBeNull();
    const queuedAfter = order.length;
    await app.result(urgent);
    expect(order.indexOf('urgent') - queuedAfter).toBeLessThan(75);
  });

  it('does not keep a job that it cannot run from a worker that can', async () => {
    const deploy = async () => {
      const [Known, Fresh, place] = [define('known'), define('fresh', { run: () => 'ran' }), REDIS.fresh()];
      const [old, next] = [appOn(place, [Known]), appOn(place, [Known, Fresh])];
      await old.worker().start();
      const { id } = await next.dispatch(Fresh);
      await next.operator().queue();
      await reaches(old, id, { reason: 'Waiting for a worker that knows this class.' });
      await next.worker().start();
      return next.result(id, { timeout: '60s' });
    };
    expect(await Promise.all(Array.from({ length: 8 }, deploy))).toEqual(Array(8).fill('ran'));
  });

  it('gives up once too many aborted runs go on', async () => {
    const Deaf = define('deaf', { timeout: 1, tries: 1, run: () => new Promise(() => {}) });
    const app = appOn(SQLITE.fresh(), [Deaf]);
    await app.scheduleMany(Deaf, payloads(12));
    await app.operator().queue();
    const worker = app.worker({ concurrency: 10 });
    await worker.start();
    await expect(worker.done).rejects.toMatchObject({ code: 'TOO_MANY_ABANDONED' });
    expect(await app.counts()).toMatchObject({ failed: 12 });
  });
});
