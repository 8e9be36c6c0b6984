import fc from 'fast-check';
import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { appOn, countsReach, define, gate, payloads, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';

const echo = (task) => (task.payload === 'bad' ? task.fail('bad') : task.payload);
const sum = async (task) => (await task.dependencies()).reduce((total, { result }) => total + result, 0);

describe.each(BACKENDS)('dependencies on $name', ({ fresh }) => {
  it('sum up a fan-out that is running already, and fan out again', async () => {
    const [Task, Sum] = [define('task', { run: echo }), define('sum', { run: sum })];
    const app = await runningApp(fresh(), [Task, Sum]);
    const total = await app.dispatch(Sum, undefined, { after: await app.scheduleMany(Task, payloads(1500)) });
    const readers = await app.scheduleMany(
      Sum,
      Array.from({ length: 200 }, () => ({ after: [total] })),
    );
    await countsReach(app, { finished: 1701 });
    expect(await app.result(readers[199])).toBe((1499 * 1500) / 2);
    expect(await app.dispatch(Sum, undefined, { after: total.id })).toMatchObject({
      state: 'scheduled',
      dependencies: 1,
    });
  });

  it('fail down a chain at once, unless told to run, and wait again after a retry', async () => {
    let mended = false;
    const [Task, Flaky] = [define('task'), define('flaky', { run: (task) => mended || task.fail('not yet') })];
    const app = await runningApp(fresh(), [Task, Flaky]);
    const [never, flaky] = [await app.schedule(Task, 'in 1 year'), await app.schedule(Flaky, 'in 200ms')];
    const [, last, anyway] = await app.scheduleMany(Task, [
      { id: 'middle', after: [never, flaky] },
      { after: ['middle'] },
      { after: ['middle'], afterFailure: 'run' },
    ]);
    await reaches(app, last.id, {
      state: 'failed',
      attempts: 0,
      errors: [{ code: 'DEPENDENCY_FAILED', message: 'Its dependency middle failed.' }],
    });
    await app.result(anyway);
    mended = true;
    expect(await app.retryMany({ state: 'failed' })).toBe(3);
    await app.result(flaky);
    expect(await app.counts()).toMatchObject({ waiting: 2, failed: 0 });
    await app.reschedule(never.id, 'now');
    await app.result(last);
  });

  it('are spared by pruning until their dependant has ended, and then leave nothing behind', async () => {
    const [place, held] = [fresh(), gate()];
    const Task = define('task', { run: echo, keep: 0 });
    const Sum = define('sum', { run: (task) => held.opened.then(() => sum(task)), keep: '1h' });
    const app = appOn(place, [Task, Sum], { lease: 1000 });
    const parts = await app.scheduleMany(Task, payloads(100));
    const total = await app.dispatch(Sum, undefined, { after: parts });
    await Promise.all([app.operator().start(), app.worker().start()]);
    await reaches(app, total.id, 'running');
    await app.operator().queue();
    expect(await app.delete(parts[0].id)).toBe(false);
    held.open();
    expect(await app.result(total)).toBe(4950);
    await countsReach(app, { finished: 1 });
    await app.delete(total.id);
  });
});

it('refuses a dependency that does not exist, and fails a dependant whose dependency is deleted', async () => {
  const Task = define('task');
  const app = createTestApp({ operations: [Task] });
  await expect(app.dispatch(Task, 0, { id: 'self', after: ['self'] })).rejects.toMatchObject({ code: 'NOT_FOUND' });
  await expect(app.dispatch(Task, 0, { after: [app.get('x')] })).rejects.toThrow(/An await is missing/);
  const first = await app.schedule(Task, 'in 1h');
  await app.dispatch(Task, 0, { after: [first] });
  await app.delete(first.id);
  await expect(app.drain()).rejects.toThrow(/was deleted/);
});

it('does not take a new operation for a deleted dependency with the same id', async () => {
  const Task = define('task');
  const app = createTestApp({ operations: [Task] });
  const items = [
    { id: 'b', at: '1h' },
    { id: 'a', at: '2h' },
    { id: 'x', after: ['b', 'a'], afterFailure: 'run' },
  ];
  await app.scheduleMany(Task, items.slice(0, 1));
  await app.scheduleMany(Task, items);
  await app.delete('a');
  await app.schedule(Task, 'in 1 year', undefined, { id: 'a' });
  await app.advance('1h');
  expect(await app.get('x')).toMatchObject({ state: 'finished' });
  await expect(app.scheduleMany(Task, [{ id: 'k', key: 'k' }, { after: 'k' }])).rejects.toThrow(/that item has a key/);
});

it('keeps a finished dependency for the retry of a dependant that failed', async () => {
  const Task = define('task', { run: echo, keep: 0 });
  const app = appOn(BACKENDS[0].fresh(), [Task]);
  const after = await app.scheduleMany(Task, [{ payload: 'bad' }, { payload: 1 }]);
  const { id } = await app.dispatch(Task, 2, { after });
  await Promise.all([app.worker().start(), app.operator().start()]);
  await countsReach(app, { failed: 2, finished: 1 });
  expect(await app.operator().queue()).toMatchObject({ pruned: 0 });
  await app.delete(id);
  await expect.poll(() => app.get(after[1].id)).toBeUndefined();
});

it('does not let a retry sum up a part of its dependencies', async () => {
  const [Task, Sum] = [
    define('task', { run: echo }),
    define('sum', { run: (task) => (task.attempt === 1 ? task.fail() : sum(task)), tries: 1 }),
  ];
  const app = createTestApp({ operations: [Task, Sum] });
  const after = await app.scheduleMany(Task, payloads(2));
  const { id } = await app.dispatch(Sum, undefined, { after });
  await expect(app.drain()).rejects.toThrow(/fail/);
  await app.delete(after[0].id);
  await app.retry(id);
  await expect(app.drain()).rejects.toThrow(/1 of its dependencies were deleted/);
});

it('runs any acyclic graph in order, and fails just what follows a failure', async () => {
  const node = fc.record({
    edges: fc.array(fc.nat(), { maxLength: 3 }),
    bad: fc.nat(5),
    run: fc.boolean(),
    hours: fc.nat(2),
    drain: fc.boolean(),
  });
  const property = fc.asyncProperty(fc.array(node, { maxLength: 12 }), async (nodes) => {
    const run = async (task) =>
      (await task.dependencies()).every(({ finishedAt }) => finishedAt) ? echo(task) : task.cancel();
    const Task = define('task', { run });
    const app = createTestApp({ operations: [Task] });
    app.expectFailure();
    const expected = [];
    for (const [n, { edges, bad, run, hours, drain }] of nodes.entries()) {
      const after = n === 0 ? [] : edges.map((edge) => edge % n);
      expected.push(bad === 0 || (!run && after.some((other) => expected[other] === 'failed')) ? 'failed' : 'finished');
      await app.schedule(Task, `${hours}h`, bad === 0 ? 'bad' : n, {
        id: `${n}`,
        after: after.map(String),
        afterFailure: run ? 'run' : 'fail',
      });
      if (drain) await app.drain();
    }
    await app.advance('3h');
    expect(await Promise.all(nodes.map(async (_, n) => (await app.get(`${n}`)).state))).toEqual(expected);
    await app.close();
  });
  await fc.assert(property, { numRuns: 60 });
});
