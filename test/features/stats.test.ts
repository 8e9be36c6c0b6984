import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { appOn, countsReach, define, payloads, runningApp } from '../support/apps.ts';
import { BACKENDS, SQLITE } from '../support/backends.ts';

const Task = define('task');
const Flaky = define('flaky', {
  tries: 2,
  backoff: 0,
  keep: { finished: 0, failed: 0 },
  run: (op) => (op.payload < 10 || (op.payload < 30 && op.attempt === 1) ? Promise.reject(new Error('no')) : 1),
});

describe.each(BACKENDS)('statistics on $name', (backend) => {
  it('are merged over workers, outlive pruning, and are the same once two Operators have folded them', async () => {
    const place = backend.fresh();
    await Promise.all([runningApp(place, [Flaky, Task]), runningApp(place, [Flaky, Task])]);
    const app = appOn(place, [Flaky, Task]);
    await Promise.all([app.scheduleMany(Flaky, payloads(100)), app.dispatch(Task, 1, { queue: 'other' })]);
    const expected = [
      { name: 'flaky', finished: 90, failed: 10, errors: 40, attempts: 130 },
      { name: 'task', finished: 1 },
    ];
    await expect.poll(() => app.stats({ from: '1h ago' })).toMatchObject(expected);
    await countsReach(app, { finished: 1, failed: 0 });
    const store = await app.parts.connections.store();
    const reports = await store.all('stats report');
    const fold = app.parts.features.timers.get('stats report');
    await Promise.all([
      fold(reports),
      fold(reports),
      app.stats({ from: '1h ago' }).then((read) => expect(read).toMatchObject(expected)),
    ]);
    expect(await store.all('stats report')).toEqual([]);
    for (const from of ['5m ago', '1h ago', '1d ago', '7d ago', '1y ago'])
      expect(await app.stats({ from })).toMatchObject(expected);
    expect(await app.stats({ from: '1h ago', queue: 'other' })).toMatchObject([{ name: 'task' }]);
    expect(await app.stats({ from: '1h ago', to: '30m ago', name: Flaky })).toEqual([]);
  });
});

describe('statistics', () => {
  it('give the time of run() itself', async () => {
    const took = [];
    const Busy = define('busy', {
      run() {
        const began = performance.now();
        while (performance.now() - began < 30);
        took.push(performance.now() - began);
      },
    });
    const app = await runningApp(SQLITE.fresh(), [Busy], {}, { concurrency: 1 });
    for (let n = 0; n < 9; n++) await app.result(await app.dispatch(Busy));
    const [{ run }] = await app.stats({ from: '1m ago' });
    expect(run.p50 / took.sort((a, b) => a - b)[4]).toBeCloseTo(1, 0.5);
  });

  it('give waits, and a series, and keep a month in bounded storage', async () => {
    const app = createTestApp({ operations: [Task], now: '2030-01-01T00:00Z' });
    await app.queues.pause('default');
    for (let n = 0; n < 100; n++) await app.dispatch(Task).then(() => app.advance('1s'));
    await app.queues.resume('default');
    await app.advance('2m');
    const [{ wait, series }] = await app.stats({ from: '2030-01-01T00:00Z', step: '1m' });
    for (const [name, ms] of Object.entries(wait))
      expect(Math.abs(ms / (name.slice(1) * 1000) - 1)).toBeLessThan(0.025);
    expect(series.map(({ at, finished }) => [at.getUTCMinutes(), finished])).toEqual([
      [0, 0],
      [1, 100],
      [2, 0],
      [3, 0],
    ]);

    for (let day = 0; day < 40; day++) {
      await app.dispatch(Task).then(() => app.drain());
      await app.stats({ from: 'now' });
      await app.advance('1d');
    }
    expect(await app.stats({ from: '30d ago', step: '1m' })).toMatchObject([{ finished: 30, step: 6 * 3_600_000 }]);
    const store = await app.parts.connections.store();
    const kept = await Promise.all(
      [10, 60, 600, 3600, 21_600].map(async (step) => (await store.all(`stats ${step}`)).length),
    );
    expect(kept).toEqual([1, 1, 3, 9, 32]);
  });

  it.each([
    [{}, 'from is undefined'],
    [{ from: '1h' }, "write '1h ago'"],
    [{ from: '1h ago', step: 0 }, 'step'],
    [{ from: '1h ago', names: 'x' }, 'no option'],
  ])('refuse %j', (options, cause) => expect(createTestApp({ operations: [] }).stats(options)).rejects.toThrow(cause));
});
