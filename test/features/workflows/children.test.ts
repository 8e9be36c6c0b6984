import { describe, expect, it } from 'vitest';
import { aborted, countsReach, define, gate, payloads, reaches, runningApp } from '../../support/apps.ts';
import { BACKENDS } from '../../support/backends.ts';
import { timelineOf, tried } from './support.ts';

const Double = define('double', {
  run: (task) => (task.payload === 3 ? task.fail('Three is unlucky.') : task.payload * 2),
});
const Sleeper = define('sleeper', { run: (task) => task.sleep('pause', task.payload ?? '1d').then(() => 'awake') });
const valuesOf = (outcomes) => outcomes.map(({ value, reason }) => reason?.code ?? value);

describe.each(BACKENDS)('children on $name', ({ fresh }) => {
  it('give their results and failures in order, on a worker with one slot, and resume their parent once', async () => {
    const run = async (flow) => [
      await flow.call('one', Double, 21),
      valuesOf(await flow.callMany('many', Double, payloads(1500))),
    ];
    const app = await runningApp(fresh(), [Double, define('flow', { run })], {}, { concurrency: 1 });
    const { id } = await app.dispatch('flow', undefined, { id: 'import 7' });
    expect(await app.result(id)).toEqual([
      42,
      payloads(1500).map(({ payload }) => (payload === 3 ? 'OPERATION_FAILED' : payload * 2)),
    ]);
    expect(await app.get(id)).toMatchObject({ attempts: 3, children: 1501, parentId: null });
    expect(await app.counts({ parent: id })).toMatchObject({ finished: 1500, failed: 1 });
    expect((await app.list({ parent: id, state: 'failed' })).items).toMatchObject([{ payload: 3, parentId: id }]);
  });

  it('are canceled with their parent, in every state and at every depth', async () => {
    const [started, signaled] = [gate(), gate()];
    const Busy = define('busy', { run: (task) => started.open() ?? aborted(task.signal).then(signaled.open) });
    const Middle = define('middle', {
      run: (task) =>
        Promise.all([task.call('busy', Busy), task.callMany('later', Double, [{ at: '1h' }, { at: '2h' }])]),
    });
    const run = (flow) =>
      Promise.all([flow.call('done', Double, 1), flow.call('middle', Middle), flow.call('sleeper', Sleeper)]);
    const app = await runningApp(fresh(), [Double, Sleeper, Busy, Middle, define('flow', { run })]);
    const { id } = await app.dispatch('flow');
    await started.opened;
    await countsReach(app, { finished: 1, running: 1, waiting: 3, scheduled: 2 });
    await app.cancel(id);
    await countsReach(app, { finished: 1, canceled: 6 });
    expect(await signaled.opened).toMatchObject({ code: 'OPERATION_CANCELED' });
    expect((await app.list({ name: Sleeper })).items[0].reason).toBe(`Its parent ${id} was canceled.`);
  });

  it('are kept for as long as their parent may need them, and are then pruned', async () => {
    const Brief = define('brief', { run: (task) => task.payload, keep: 0 });
    const Last = define('last');
    const run = (flow) =>
      flow.callMany('all', Brief, [...payloads(3), { payload: 3, at: '1h', id: 'late' }]).then(valuesOf);
    const app = await runningApp(fresh(), [Brief, Last, define('flow', { run })], { lease: 400 });
    const { id } = await app.dispatch('flow');
    await countsReach(app, { finished: 3 });
    await app.operator().queue();
    expect(await app.deleteMany({ parent: id, state: 'finished' })).toBe(0);
    await app.reschedule('late', 'now');
    expect(await app.result(id)).toEqual([0, 1, 2, 3]);
    await countsReach(app, { finished: 1 });
  });

  it('are not made twice if their attempt is lost while they are stored', async () => {
    const run = (flow) =>
      flow.callMany(
        'all',
        Double,
        payloads(2500).map((item) => ({ ...item, at: '1h' })),
      );
    const app = await runningApp(fresh(), [Double, define('flow', { run })]);
    const { id } = await app.dispatch('flow');
    while ((await app.counts({ name: Double })).scheduled === 0);
    await app.cancel(id);
    await app.retry(id);
    await reaches(app, id, { state: 'waiting' });
    await countsReach(app, { waiting: 1, canceled: 0 });
    const counts = await app.counts({ name: Double });
    expect(Object.values(counts).reduce((sum, count) => sum + count)).toBe(2500);
  });
});

it('fails a parent at once that does not catch the failure of its child, and retries both by hand', async () => {
  const runs = [];
  const Flaky = define('flaky', {
    run: (task) => (runs.push(task.payload) === 2 ? task.fail('No ink.') : task.payload),
  });
  const run = async (flow) => [await flow.call('first', Flaky, 1), await flow.call('second', Flaky, 2)];
  const app = (await tried((flow) => flow.sleep('start', 1).then(() => run(flow)), {}, { others: [Flaky] })).app;
  const error = await app.advance(1).catch((thrown) => thrown);
  expect(error.message).toMatch(/^flow \(\w+\) failed: flaky \(\w+\) failed: No ink\.$/);
  await app.retry(error.id);
  await app.drain();
  expect([await app.result(error.id), runs]).toEqual([
    [1, 2],
    [1, 2, 2],
  ]);
  expect(await app.counts({ parent: error.id })).toMatchObject({ finished: 2, failed: 0 });
});

it('retries the children that were canceled with their parent, and not those that finished', async () => {
  const run = (flow) => flow.callMany('all', Sleeper, [{ payload: '1h' }, { payload: '3h' }]).then(valuesOf);
  const { app, id } = await tried(run, {}, { others: [Sleeper] });
  await app.advance('2h');
  await app.cancel(id);
  await app.drain();
  await app.retry(id);
  await app.advance('1h');
  expect(await app.result(id)).toEqual(['awake', 'awake']);
  expect((await app.list({ parent: id })).items.map(({ attempts }) => attempts)).toEqual([3, 2]);
});

it('gives every replay the failure that it first gave, although the child was retried since', async () => {
  const Flaky = define('flaky', { run: (task) => task.attempt === 1 && task.fail('No ink.') });
  const run = async (flow) => {
    const outcome = await flow.call('print', Flaky).catch((error) => error.cause.message);
    await flow.sleep('pause', '1h');
    return outcome;
  };
  const { app, id } = await tried(run, {}, { others: [Flaky] });
  expect(await app.retryMany({ parent: id })).toBe(1);
  await app.advance('1h');
  expect([await app.result(id), await timelineOf(app, id)]).toEqual([
    'No ink.',
    ['call print done', 'sleep pause done'],
  ]);
});

it('takes the options of a call, and awaits the holder of a key without adopting it', async () => {
  const run = (flow) => flow.call('shared', Sleeper, '1h', { key: 'k', priority: 5, tags: ['x'] });
  const { app, id } = await tried(run, {}, { others: [Sleeper] });
  const [second, third] = await app.scheduleMany('flow', [{}, {}]);
  await app.drain();
  await app.cancel(third.id);
  await app.advance('1h');
  expect([await app.result(id), await app.result(second)]).toEqual(['awake', 'awake']);
  expect((await app.list({ name: Sleeper })).items).toMatchObject([{ parentId: id, priority: 5, tags: ['x'] }]);
});

it('tells the parent of a child that is canceled or deleted', async () => {
  const items = ['a', 'b'].map((id) => ({ id }));
  const { app, id, record } = await tried(
    (flow) => flow.callMany('all', Sleeper, items).then(valuesOf),
    {},
    { others: [Sleeper] },
  );
  expect((await record()).reason).toBe("Waiting for its 2 children 'all'.");
  await app.delete('b');
  await app.cancel('a');
  await app.drain();
  expect(await app.result(id)).toEqual(['OPERATION_CANCELED', 'NOT_FOUND']);
});

it('makes a child that is not awaited, and gives an empty list at once', async () => {
  const run = async (flow) => {
    const none = await flow.callMany('none', Double, []);
    void flow.call('forgotten', Double, 1);
    return none;
  };
  const { app, id, record } = await tried(run, {}, { others: [Double] });
  expect([await record(), await app.counts({ parent: id })]).toMatchObject([
    { result: [], attempts: 1 },
    { finished: 1 },
  ]);
});

it.each([
  ['a class that is not registered', (flow) => flow.call('a', Sleeper), /sleeper is not registered/],
  ['a misspelt option', (flow) => flow.call('a', Double, 1, { tx: {} }), /call\(\) has no option 'tx'/],
  ['a bad item', (flow) => flow.callMany('a', Double, [{}, 7]), /Nothing was stored, because of items\[1\]/],
  ['a call of itself', (flow) => flow.call('a', Double, 1, { after: flow.id }), /would wait for ever/],
  [
    'a name that is used twice',
    (flow) => Promise.all([1, 2].map((n) => flow.call('a', Double, n))),
    /another call has it/,
  ],
  [
    'too many items',
    (flow) => flow.callMany('a', Double, Array(250_001).fill({})),
    /has 250001 items, but the limit is 250000/,
  ],
])('fails on %s', async (_, run, message) => {
  await expect(tried(run, { tries: 1 }, { others: [Double] })).rejects.toThrow(message);
});

it('does not retry a child whose failure the parent has made up for', async () => {
  const log = [];
  const Carrier = define('carrier', { run: (task) => (log.push(task.payload) === 1 ? task.fail() : undefined) });
  const run = async (flow) => {
    await flow.call('first', Carrier, 'A').catch(() => flow.call('second', Carrier, 'B'));
    await flow.receive('delivered');
  };
  const { app, id, record } = await tried(run, {}, { others: [Carrier] });
  await app.cancel(id);
  await app.retry(id);
  await app.drain();
  expect([log, (await record()).state]).toEqual([['A', 'B'], 'waiting']);
});

it('cancels the descendants of a child that has ended, and rejects a result that was not stored', async () => {
  const Starter = define('starter', { run: (task) => void task.call('sleeper', Sleeper) });
  const Large = define('large', { run: () => 'x'.repeat(2 ** 21) });
  let outcome;
  const run = async (flow) => {
    [outcome] = await flow.callMany('large', Large, [{}]);
    await flow.call('starter', Starter);
    await flow.receive('never');
  };
  const { app, id } = await tried(run, {}, { others: [Starter, Sleeper, Large] });
  await app.cancel(id);
  await app.drain();
  expect([outcome.reason.message, await app.counts({ name: Sleeper })]).toMatchObject([
    expect.stringContaining('The result was not stored'),
    { canceled: 1 },
  ]);
});

it('retries all the children that failed together, after a step before them was undone', async () => {
  const Flaky = define('flaky', {
    run: ({ attempt, payload }) => (attempt === 1 ? Promise.reject(new Error('503')) : payload),
    tries: 1,
  });
  const run = async (flow) => {
    await flow.step('reserve', () => {}, { undo() {} });
    await flow.receive('go');
    return Promise.all(['a', 'b'].map((name) => flow.call(name, Flaky, name)));
  };
  const { app, id } = await tried(run, {}, { others: [Flaky] });
  app.expectFailure();
  await app.send(id, 'go');
  await app.drain();
  await app.retry(id);
  await app.drain();
  expect(await app.result(id)).toEqual(['a', 'b']);
});
