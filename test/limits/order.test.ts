import { setTimeout as sleep } from 'node:timers/promises';
import { groupBy, range } from 'es-toolkit';
import { contract } from 'operant/client';
import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { appOn, countsReach, define, payloads, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';
import { clientOn } from '../support/clients.ts';

/** A class whose payload is a number, or a group and a number. `done` gets each that finishes. */
function ordered({ run = () => {}, limit = {}, name = 'hook', done = [], ...options } = {}) {
  const finish = async (task) => {
    await run(task);
    done.push(task.payload);
  };
  const by = (payload) => payload[0] ?? 'one';
  return { done, Class: define(name, { run: finish, limit: { by, ordered: true, ...limit }, ...options }) };
}

async function inKit(options, count = 3) {
  const { done, Class } = ordered(options);
  const app = createTestApp({ operations: [Class] });
  app.expectFailure();
  const ids = (await app.scheduleMany(Class, payloads(count))).map(({ id }) => id);
  await app.drain();
  return { app, done, Class, ids };
}

const failFirst = (task) => task.payload === 0 && task.attempt === 1 && task.fail('no');

describe.each(BACKENDS)('strict order on $name', ({ fresh }) => {
  it('holds through retries and postponements, on two workers, whatever the priorities', async () => {
    const run = async (task) => {
      const [, n] = task.payload;
      if (task.attempt === 1 && n % 4 === 0) throw new Error('503');
      if (task.attempt === 1 && n % 4 === 1) task.postpone({ for: 20 });
      await sleep(n % 3);
    };
    const { done, Class } = ordered({ run, backoff: 20 });
    const place = fresh();
    const apps = [await runningApp(place, [Class]), await runningApp(place, [Class])];
    for (const n of range(10))
      await Promise.all([...'abc'].map((group) => apps[n % 2].dispatch(Class, [group, n], { priority: n })));
    await countsReach(apps[0], { finished: 30 });
    for (const own of Object.values(groupBy(done, ([group]) => group)))
      expect(own.map(([, n]) => n)).toEqual(range(10));
  });

  it.each([
    ['a plain class', {}],
    ['a slow schema', { payload: z.number().refine((n) => sleep(n % 3 === 0 ? 20 : 0, true)) }],
    ['keys', { key: (n) => n }],
  ])('is that of the calls, also when they are not awaited, with %s', async (_, options) => {
    const { done, Class } = ordered(options);
    const app = await runningApp(fresh(), [Class]);
    await Promise.all(
      range(30).map((n) => (n % 4 ? app.dispatch(Class, n) : app.scheduleMany(Class, [{ payload: n }]))),
    );
    await countsReach(app, { finished: 30 });
    expect(done).toEqual(range(30));
  });

  it('holds for what is scheduled by a contract', async () => {
    const { done, Class } = ordered({
      run: ({ payload, attempt }) => payload + attempt === 1 && Promise.reject(),
      backoff: 100,
    });
    const place = fresh();
    const app = await runningApp(place, [Class]);
    const Hook = contract({ name: 'hook', limit: { by: () => 'one', ordered: true }, backoff: 100 });
    const producer = clientOn(place);
    for (const n of range(4)) await producer.dispatch(Hook, n);
    await countsReach(app, { finished: 4 });
    expect(done).toEqual(range(4));
  });

  it('blocks a group on a failure until a cancel, names the blocker, and lets other groups go on', async () => {
    const run = (task) => task.payload.join() === 'a,0' && task.fail('no');
    const { done, Class } = ordered({ run, limit: { blockOnFailure: true } });
    const place = fresh();
    const app = await runningApp(place, [Class]);
    const [first, second] = await app.scheduleMany(
      Class,
      [
        ['a', 0],
        ['a', 1],
        ['b', 0],
      ].map((payload) => ({ payload })),
    );
    await reaches(app, second.id, { state: 'waiting', reason: expect.stringMatching(`${first.id} .* has failed`) });
    await expect.poll(() => done).toEqual([['b', 0]]);
    await appOn(place, [Class]).cancel(first.id);
    await reaches(app, second.id, 'finished');
  });
});

it('lets the next go ahead when the first fails for good', async () => {
  expect((await inKit({ run: failFirst })).done).toEqual([1, 2]);
});

it.each([
  ['retry', [0, 1, 2]],
  ['cancel', [1, 2]],
  ['delete', [1, 2]],
  ['cancelMany', [1, 2]],
])('unblocks a group by %s', async (action, expected) => {
  const { app, done, ids } = await inKit({ run: failFirst, limit: { blockOnFailure: true }, keep: { failed: '1h' } });
  await app.advance('60d');
  expect(done).toEqual([]);
  await app[action](action === 'cancelMany' ? { state: 'failed' } : ids[0]);
  await app.drain();
  expect(done).toEqual(expected);
});

it('holds the rest back while the first waits for its time, sleeps or is undone', async () => {
  const run = async (flow) => {
    if (flow.payload !== 0) return;
    await flow.step('work', () => {}, { undo: () => done.push('undone') });
    await flow.sleep('pause', '1h');
    flow.fail();
  };
  const { done, Class } = ordered({ run });
  const app = createTestApp({ operations: [Class] });
  app.expectFailure();
  await app.schedule(Class, 'in 1h', 0);
  await app.dispatch(Class, 1);
  await app.advance('119m');
  expect(done).toEqual([]);
  await app.advance('1m');
  expect(done).toEqual(['undone', 1]);
});

it('is shared by the classes that name it', async () => {
  const done = [];
  const options = { done, limit: { name: 'account' }, backoff: '1m' };
  const Open = ordered({ ...options, name: 'open', run: ({ attempt }) => attempt === 1 && Promise.reject() }).Class;
  const Close = ordered({ ...options, name: 'close' }).Class;
  const app = createTestApp({ operations: [Open, Close] });
  await app.dispatch(Open, 1);
  await app.dispatch(Close, 2, { queue: 'other' });
  await app.advance('5m');
  expect(done).toEqual([1, 2]);
});

it.each([
  ['child', 'hook'],
  ['grandchild', 'between'],
])('fails an operation that would wait for a %s behind itself', async (_, callee) => {
  const { Class } = ordered({ run: (flow) => flow.payload === 0 && flow.call('next', callee, 1) });
  const app = createTestApp({ operations: [Class, define('between', { run: (flow) => flow.call('next', Class, 1) })] });
  await app.dispatch(Class, 0);
  await expect(app.drain()).rejects.toThrow('each would wait for the other');
});

it('puts an operation at the back when a replace moves it to another group', async () => {
  const { done, Class } = ordered({ ifExists: 'replace' });
  const app = createTestApp({ operations: [Class] });
  await app.dispatch(Class, ['a', 0], { key: 'moved' });
  await app.dispatch(Class, ['b', 1], { key: 'other' });
  await app.dispatch(Class, ['b', 2], { key: 'moved' });
  await app.drain();
  expect(done.map(([, n]) => n)).toEqual([1, 2]);
});

it.each([
  [{ ordered: true, concurrency: 2 }, /one operation at a time/],
  [{ blockOnFailure: true }, /Add ordered/],
  [[{ ordered: true }, { name: 'b', ordered: true }], /only one can be ordered/],
])('refuses the limit %j', (limit, message) => {
  expect(() => define('a', { limit })).toThrow(message);
});
