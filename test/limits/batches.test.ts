import { setTimeout as sleep } from 'node:timers/promises';
import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import {
  aborted,
  appOn,
  countsReach,
  define,
  defineBatch,
  gate,
  payloads,
  reaches,
  runningApp,
} from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';

/** A class that notes the payloads of each batch. */
function noting(batch, { run = () => {}, ...options } = {}) {
  const seen = [];
  const note = (items, instance) => seen.push(items.map(({ payload }) => payload)) && run(items, instance);
  return { seen, Class: defineBatch('digest', { batch, run: note, ...options }) };
}

function inKit(batch, options = {}, { others = [], ...appOptions } = {}) {
  const { seen, Class } = noting(batch, options);
  return { seen, Class, app: createTestApp({ operations: [Class, ...others], ...appOptions }) };
}

describe.each(BACKENDS)('batches on $name', ({ fresh }) => {
  it('gather items that come one at a time, from several apps, into full batches of one group', async () => {
    const { seen, Class } = noting({ size: 10, wait: '1h', by: (n) => n % 2 });
    const place = fresh();
    const app = await runningApp(place, [Class]);
    await runningApp(place, [Class]);
    const producers = [app, appOn(place, [Class])];
    for (let n = 0; n < 65; n++) await producers[n % 3 === 0 ? 0 : 1].dispatch(Class, n);
    await countsReach(app, { finished: 60, waiting: 5 });
    expect(seen.map((batch) => [batch.length, new Set(batch.map((n) => n % 2)).size])).toEqual(Array(6).fill([10, 1]));
    expect(new Set(seen.flat()).size).toBe(60);
  });

  it('fill from a backlog, and the rest starts once its oldest has waited', async () => {
    const { seen, Class } = noting({ size: 300, wait: 500 });
    const app = appOn(fresh(), [Class]);
    await app.scheduleMany(Class, payloads(3100));
    await Promise.all([app.operator().start(), app.worker().start()]);
    await countsReach(app, { finished: 3100 });
    expect(seen.map(({ length }) => length).sort()).toEqual([100, ...Array(10).fill(300)]);
  });

  it('take items that were stored before their class was a batch', async () => {
    const { seen, Class } = noting({ size: 3, wait: '1h' });
    const place = fresh();
    const app = await runningApp(place, [Class]);
    await appOn(place, [define('digest')]).scheduleMany('digest', payloads(6));
    await countsReach(app, { finished: 6 });
    expect(seen.map(({ length }) => length)).toEqual([3, 3]);
  });

  it('never mix items that were stored before their class had groups', async () => {
    const { seen, Class } = noting({ size: 5, wait: 0, by: (n) => n % 2 });
    const place = fresh();
    await appOn(place, [define('digest')]).scheduleMany('digest', payloads(200));
    await countsReach(await runningApp(place, [Class]), { finished: 200 });
    expect(seen).toHaveLength(200);
  });

  it('gather items that an Operator without their class had set aside', async () => {
    const { seen, Class } = noting({ size: 5, wait: '1h', by: (n) => n % 2 });
    const place = fresh();
    await appOn(place, [Class]).scheduleMany(Class, payloads(200));
    await appOn(place, [define('other')])
      .operator()
      .queue();
    await countsReach(await runningApp(place, [Class]), { finished: 200 });
    expect(seen.map((batch) => [batch.length, new Set(batch.map((n) => n % 2)).size])).toEqual(Array(40).fill([5, 1]));
  });

  it.each([[{ size: 2 }], [undefined]])('keep their limit when a deploy changes batch to %j', async (batch) => {
    let [active, most] = [0, 0];
    const run = async () => {
      most = Math.max(most, ++active);
      await sleep(70);
      active--;
    };
    const options = { run, limit: { name: 'api', concurrency: 1 } };
    const place = fresh();
    const old = appOn(place, [noting({ size: 6 }, options).Class]);
    await old.scheduleMany('digest', payloads(12));
    await old.operator().queue();
    await old.close();
    const app = await runningApp(place, [batch ? noting(batch, options).Class : define('digest', options)]);
    await countsReach(app, { finished: 12 });
    expect(most).toBe(1);
  });

  it('take one slot and one permit each', async () => {
    let [active, most] = [0, 0];
    const both = gate();
    const run = async () => {
      most = Math.max(most, ++active);
      if (active === 2) both.open();
      await both.opened;
      await sleep(30);
      active--;
    };
    const { seen, Class } = noting({ size: 20, wait: '1h' }, { run, limit: { concurrency: 2 } });
    const app = await runningApp(fresh(), [Class], {}, { concurrency: 3 });
    await app.scheduleMany(Class, payloads(200));
    await countsReach(app, { finished: 200 });
    expect([most, seen.length]).toEqual([2, 10]);
  });

  it('go on when one item is canceled, and time out as a whole', async () => {
    const { open, opened } = gate();
    const run = ([{ payload }], { signal }) => (payload === 0 ? opened : aborted(signal));
    const { Class } = noting({ size: 2 }, { run, timeout: 1500, tries: 1 });
    const app = await runningApp(fresh(), [Class]);
    const [first, , slow] = await app.scheduleMany(Class, payloads(4));
    await countsReach(app, { running: 4 });
    await app.cancel(first.id);
    open();
    await countsReach(app, { canceled: 1, finished: 1, failed: 2 });
    await reaches(app, slow.id, { errors: [{ code: 'TIMEOUT' }] });
  });
});

it('starts a batch that is not full when its oldest item has waited', async () => {
  const { app, seen, Class } = inKit({ size: 5, wait: '10m' });
  await app.dispatch(Class, 1);
  await app.advance('9m');
  await app.dispatch(Class, 2);
  await app.schedule(Class, 'in 5m', 3);
  await app.drain();
  expect(seen).toEqual([]);
  await app.advance('1m');
  expect(seen).toEqual([[1, 2]]);
  await app.advance('14m');
  expect(seen).toEqual([[1, 2], [3]]);
});

it('does not begin the wait anew when an item is replaced', async () => {
  const { app, seen, Class } = inKit({ size: 5, wait: '100s' }, { key: () => 'one', ifExists: 'replace' });
  for (let n = 0; n < 4; n++) await app.dispatch(Class, n).then(() => app.advance('30s'));
  expect(seen).toEqual([[3]]);
});

it('settles each item by itself, and a throw costs the others a try', async () => {
  const run = (items) => {
    if (items[0].attempt > 1) return;
    items[0].finish('sent');
    items[0].fail('too late to matter');
    items[1].fail(new Error('no address'));
    items[2].retry({ after: '1h', error: new Error('busy') });
    throw new Error('down');
  };
  const failures = [];
  const onFailure = (error, item) => failures.push([error.message, item.payload]);
  const { app, seen, Class } = inKit({ size: 4, wait: 0 }, { run, onFailure, backoff: '1m' });
  app.expectFailure();
  const ids = (await app.scheduleMany(Class, payloads(4))).map(({ id }) => id);
  await app.advance('2h');
  expect(seen).toEqual([[0, 1, 2, 3], [3], [2]]);
  expect(await Promise.all(ids.map((id) => app.get(id)))).toMatchObject([
    { state: 'finished', result: 'sent', errors: [] },
    { state: 'failed', errors: [{ message: 'no address' }] },
    { state: 'finished', attempts: 2, errors: [{ message: 'busy' }] },
    { state: 'finished', attempts: 2, errors: [{ message: 'down' }] },
  ]);
  expect(failures).toEqual([['no address', 1]]);
});

it('fails an item with a bad payload alone', async () => {
  let isStrict = false;
  const payload = z.number().refine((n) => !isStrict || n !== 1);
  const { app, seen, Class } = inKit({ size: 3 }, { payload });
  await app.scheduleMany(Class, payloads(3));
  isStrict = true;
  app.expectFailure();
  await app.drain();
  expect([seen, await app.counts()]).toMatchObject([[[0, 2]], { finished: 2, failed: 1 }]);
});

it('ends a batch at its limit in bytes', async () => {
  const { app, seen, Class } = inKit({ size: 100, wait: 0 });
  await app.scheduleMany(Class, Array(40).fill({ payload: 'x'.repeat(200_000) }));
  await app.drain();
  expect([seen.flat().length, Math.max(...seen.map(({ length }) => length)) <= 21]).toEqual([40, true]);
});

it('works with keys, dependencies, children, middleware and dispatchNow', async () => {
  const calls = [];
  const middleware = [
    ({ name, payload }, next) => {
      if (name === 'digest') calls.push(payload);
      return next();
    },
  ];
  const run = (items) => items.map((item) => item.finish(item.payload * 2));
  const Parent = define('parent', { run: (flow) => flow.callMany('items', 'digest', payloads(2)) });
  const { app, Class } = inKit({ size: 3, wait: '1m' }, { run, key: (n) => n }, { others: [Parent], middleware });
  const first = await app.dispatch(Class, 5);
  await app.dispatch(Class, 5);
  await app.dispatch(Class, 6, { after: [first.id] });
  const parent = await app.dispatch(Parent);
  await app.advance('2m');
  expect((await app.result(parent.id)).map(({ value }) => value)).toEqual([0, 2]);
  expect(await app.dispatchNow(Class, 7)).toBe(14);
  expect(calls).toEqual([[5, 0, 1], [6], [7]]);
});

it.each([
  ['no batch', () => defineBatch('a', { run() {} }), /needs .*batch/],
  ['a plain class', () => define('a', { batch: { size: 2 } }), /BatchOperation/],
  ['a size of 0', () => noting({ size: 0 }), /size of batch/],
  ['a cron', () => noting({ size: 2 }, { cron: '* * * * *' }), /nothing to batch/],
  ['an order', () => noting({ size: 2 }, { limit: { ordered: true } }), /cannot be ordered/],
])('refuses %s when the class is defined', (_, defining, message) => {
  expect(defining).toThrow(message);
});
