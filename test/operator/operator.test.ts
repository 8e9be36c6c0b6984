import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { appOn, countsReach, define, gate, payloads, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS, SQLITE } from '../support/backends.ts';

describe.each(BACKENDS)('the Operator on $name', (backend) => {
  it('passes once over what was due when it began', async () => {
    const Chain = define('chain', { queue: (op) => op.payload === 0 && void op.app.schedule(Chain, '5ms', -1) });
    const app = appOn(backend.fresh(), [Chain]);
    await app.scheduleMany(Chain, [...payloads(1500), { payload: 1, at: '1h' }]);
    expect(await app.operator().queue()).toEqual({ queued: 1500, refused: 0, recovered: 0, pruned: 0 });
    await countsReach(app, { queued: 1500, scheduled: 2 });
  });

  it('lets a hook postpone, cancel or lose a try, and goes on with the pass', async () => {
    const hooks = {
      throws: () => JSON.parse('{'),
      promises: () => Promise.reject(new Error('unheard')),
      postpones: (op) => op.postpone({ until: new Date(0) }),
      cancels: (op) => op.cancel('not needed'),
      passes: () => {},
    };
    const Hooked = define('hooked', { backoff: 0, tries: 2, queue: (op) => hooks[op.payload](op) });
    const app = appOn(backend.fresh(), [Hooked]);
    const records = await app.scheduleMany(
      Hooked,
      Object.keys(hooks).map((payload) => ({ payload })),
    );
    expect(await app.operator().queue()).toMatchObject({ queued: 1, refused: 4 });
    expect(await Promise.all(records.map(({ id }) => app.get(id)))).toMatchObject([
      { state: 'scheduled', attempts: 0, errors: [{ name: 'SyntaxError' }] },
      { state: 'scheduled', errors: [{ message: expect.stringContaining('must be synchronous') }] },
      { state: 'scheduled', errors: [] },
      { state: 'canceled', reason: 'not needed' },
      { state: 'queued' },
    ]);
    await expect.poll(async () => (await app.operator().queue()) && app.counts()).toMatchObject({ failed: 2 });
  });

  it('calls each hook once however many Operators run', async () => {
    const [hooks, runs] = [[], []];
    const Task = define('task', { queue: (op) => hooks.push(op.payload), run: (op) => void runs.push(op.payload) });
    const place = backend.fresh();
    const [app] = await Promise.all([1, 2, 3].map(() => runningApp(place, [Task])));
    await app.scheduleMany(Task, payloads(3000));
    await countsReach(app, { finished: 3000 });
    const all = payloads(3000).map((item) => item.payload);
    for (const calls of [hooks, runs]) expect(calls.toSorted((a, b) => a - b)).toEqual(all);
  });

  it('prunes what has been kept long enough, and nothing else', async () => {
    const Brief = define('brief', { keep: '200ms', run: (op) => op.payload === 'fail' && op.fail() });
    const app = appOn(backend.fresh(), [Brief]);
    await app.scheduleMany(Brief, [...payloads(100), { payload: 'fail' }, { at: '1h' }]);
    await app.operator().queue();
    await app.worker().start();
    await countsReach(app, { finished: 100, failed: 1 });
    await expect
      .poll(async () => (await app.operator().queue()) && app.counts())
      .toMatchObject({ finished: 0, failed: 1, scheduled: 1 });
  });

  it('leaves a class that old processes lack waiting, with a reason, and holds up nothing', async () => {
    const calls = [];
    const Known = define('known');
    const Fresh = define('fresh', { queue: () => calls.push('hook'), run: () => calls.push('run') });
    const place = backend.fresh();
    const old = await runningApp(place, [Known], {}, { concurrency: 1 });
    const next = appOn(place, [Known, Fresh]);
    const fresh = await next.scheduleMany(Fresh, payloads(200));
    await old.result(await old.dispatch(Known));
    await reaches(old, fresh[199].id, { state: 'scheduled', reason: 'Waiting for an Operator that knows this class.' });

    expect(await next.operator().queue()).toMatchObject({ queued: 200 });
    await reaches(old, fresh[199].id, { state: 'queued', reason: 'Waiting for a worker that knows this class.' });
    await old.result(await old.dispatch(Known));

    await next.worker().start();
    await reaches(old, fresh[199].id, { state: 'finished', reason: null, attempts: 1, errors: [] });
    await countsReach(old, { finished: 202 });
    expect(calls).toEqual([...Array(200).fill('hook'), ...Array(200).fill('run')]);
    expect(old.logger.text()).toMatch(/Operator has no class named fresh[\s\S]*worker has no class named fresh/);
  });
});

describe('the Operator', () => {
  const Task = define('task');

  it('queues on a cron only at its ticks', async () => {
    const app = appOn(SQLITE.fresh(), [Task]);
    const { id } = await app.dispatch(Task);
    const leapDay = app.operator({ cron: '0 0 29 2 *', timezone: 'Europe/Berlin' });
    await leapDay.start();
    await expect(app.result(id, { timeout: '1.2s' })).rejects.toThrow('It is scheduled');
    await leapDay.stop();

    const startedAt = Date.now();
    await app.operator({ cron: '*/2 * * * * *' }).start();
    const { queuedAt } = await reaches(app, id, 'queued');
    expect(Number(queuedAt)).toBeGreaterThanOrEqual(Math.ceil(startedAt / 2000) * 2000);
  });

  it.each([
    [{ cron: '0 0 31 4 *' }, /cron is '0 0 31 4 \*'/],
    [{ cron: '5' }, /five fields/],
    [{ cron: '* * * * *', timezone: 'Mars/Olympus' }, /IANA/],
    [{ timezone: 'UTC' }, /only to a cron/],
  ])('refuses %o at once', (options, message) => {
    expect(() => appOn(SQLITE.fresh(), [Task]).operator(options)).toThrow(message);
  });

  it('awaits the asynchronous schemas of a page together', async () => {
    const place = SQLITE.fresh();
    const [allAreWaiting, names] = [gate(), ['a', 'b', 'c']];
    let waiting = 0;
    const payload = z.number().refine(async () => {
      if (++waiting === names.length) allAreWaiting.open();
      await allAreWaiting.opened;
      return true;
    });
    const producer = appOn(
      place,
      names.map((name) => define(name)),
    );
    for (const name of names) await producer.dispatch(name, 1);
    const app = appOn(
      place,
      names.map((name) => define(name, { payload, queue() {} })),
    );
    expect(await app.operator().queue()).toMatchObject({ queued: 3 });
  });

  it('names a class whose hook is slow', async () => {
    const Sluggish = define('sluggish', {
      queue: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60),
    });
    const app = appOn(SQLITE.fresh(), [Sluggish]);
    await app.dispatch(Sluggish);
    await app.operator().queue();
    expect(app.logger.text()).toMatch(/queue\(\) of sluggish.* is slow/);
  });
});
