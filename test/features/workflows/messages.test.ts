import { createClient } from 'operant/client';
import { redis } from 'operant/client/redis';
import { createTestApp } from 'operant/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { appOn, define, gate, reaches, runningApp } from '../../support/apps.ts';
import { BACKENDS, POSTGRES, REDIS } from '../../support/backends.ts';
import { pgPool } from '../../support/clients.ts';
import { timelineOf, tried } from './support.ts';

const receiving = (count) => async (flow) => {
  const values = [];
  while (values.length < count) values.push(await flow.receive('item'));
  return values;
};
const range = (count) => Array.from({ length: count }, (_, n) => n);

describe.each(BACKENDS)('messages on $name', ({ fresh }) => {
  it('are each taken once and in order, whether they come before the wait, with it or after it', async () => {
    const place = fresh();
    const Flow = define('flow', { run: receiving(40) });
    const [app, sender] = [await runningApp(place, [Flow]), appOn(place, [Flow])];
    const values = range(40).map((n) => (n % 7 === 0 ? { n, at: new Date(n), text: 'x'.repeat(3000) } : n));
    const receive = async () => {
      const { id } = await sender.dispatch(Flow);
      for (const value of values) await sender.send(id, 'item', value);
      return app.result(id);
    };
    expect(await Promise.all(range(5).map(receive))).toEqual(range(5).map(() => values));
  });

  it('count once for an id, from any number of processes, and also after the end', async () => {
    const place = fresh();
    const Flow = define('flow', { run: receiving(2) });
    const apps = [await runningApp(place, [Flow]), appOn(place, [Flow]), appOn(place, [Flow])];
    const [app] = apps;
    const { id } = await app.dispatch(Flow, undefined, { key: 'order' });
    const sent = await Promise.all(
      apps.map((by) => by.send(Flow, { key: 'order' }, 'item', 'first', { id: 'event 1' })),
    );
    expect(sent.sort()).toEqual([false, false, true]);
    await app.send('flow', { key: 'order' }, 'item', 'second', { id: 2 });
    expect(await app.result(id)).toEqual(['first', 'second']);
    expect(await app.send(id, 'item', 'second', { id: '2' })).toBe(false);
    await expect(app.send(id, 'item')).rejects.toMatchObject({
      code: 'WRONG_STATE',
      message: /has ended: it is finished/,
    });
    await expect(app.send('missing', 'item')).rejects.toMatchObject({ code: 'NOT_FOUND' });
    await expect(app.send(Flow, { key: 'missing' }, 'item')).rejects.toThrow(
      "No operation of flow has the key 'missing'",
    );
  });

  it('resume a run, with its hook, while the only Operator waits for its cron', async () => {
    let hooks = 0;
    const Child = define('child', { run: () => 'label' });
    const run = async (flow) => [await flow.receive('go'), await flow.call('print', Child)];
    const app = appOn(fresh(), [Child, define('flow', { run, queue: () => void hooks++ })]);
    const operator = app.operator({ cron: '0 0 1 1 *' });
    await Promise.all([operator.start(), app.worker().start()]);
    const { id } = await app.dispatch('flow');
    await operator.queue();
    await reaches(app, id, 'waiting');
    await app.send(id, 'go', 1);
    await reaches(app, id, { state: 'waiting', children: 1 });
    await operator.queue();
    expect([await app.result(id), hooks]).toEqual([[1, 'label'], 3]);
  });

  it('reach a run while a step beside the wait is under way', async () => {
    const [begun, received] = [gate(), gate()];
    const step = (flow) => flow.step('long', () => begun.open() ?? received.opened);
    const run = async (flow) => (await Promise.all([step(flow), flow.receive('go').then(received.open)]))[0];
    const app = await runningApp(fresh(), [define('flow', { run })]);
    const { id } = await app.dispatch('flow');
    await begun.opened;
    await app.send(id, 'go', 'value');
    expect(await app.result(id)).toBe('value');
  });
});

it('is sent by a client', async () => {
  const place = REDIS.fresh();
  const app = await runningApp(place, [define('flow', { run: receiving(1) })]);
  const client = createClient({ store: redis(place.store), namespace: place.namespace });
  onTestFinished(() => client.close());
  const { id } = await app.dispatch('flow', undefined, { key: 7 });
  await reaches(app, id, 'waiting');
  await client.send('flow', { key: 7 }, 'item', 'hello');
  expect(await client.result(id)).toEqual(['hello']);
});

it('commits and rolls back with a transaction', async () => {
  const place = POSTGRES.fresh();
  const app = await runningApp(place, [define('flow', { run: receiving(1) })]);
  const tx = await pgPool(place.store).connect();
  onTestFinished(() => tx.release());
  const { id } = await app.dispatch('flow');
  await reaches(app, id, 'waiting');
  for (const end of ['ROLLBACK', 'COMMIT']) {
    await tx.query('BEGIN');
    expect(await app.send(id, 'item', end, { tx, id: 'same' })).toBe(true);
    expect(await app.get(id)).toMatchObject({ state: 'waiting', messages: 0 });
    await tx.query(end);
  }
  expect(await app.result(id)).toEqual(['COMMIT']);
});

it('gives undefined at the timeout, in every replay, and keeps a later message for the next call', async () => {
  const run = async (flow) => [await flow.receive('ok', { timeout: '3d' }), await flow.receive('ok')];
  const { app, id, record } = await tried(run, {}, { now: '2030-01-01T00:00Z' });
  expect((await record()).reason).toBe("Waiting for the message 'ok', until 2030-01-04T00:00:00.000Z.");
  await app.send(id, 'other');
  await app.advance('4d');
  await app.send(id, 'ok', 'late');
  await app.drain();
  expect(await record()).toMatchObject({ result: [undefined, 'late'], attempts: 3, messages: 2 });
  expect(await timelineOf(app, id)).toEqual([
    'receive ok timed out',
    'message other unread',
    'receive ok done',
    'message ok received',
  ]);
});

it('goes by when a message was sent, however late the run is resumed', async () => {
  const Flow = define('flow', { run: (flow) => flow.receive('ok', { timeout: '1h' }) });
  const app = createTestApp({ operations: [Flow] });
  const [early, late] = await app.scheduleMany(Flow, [{}, {}]);
  await app.drain();
  await app.queues.pause('default');
  await app.send(early.id, 'ok', 'in time');
  await app.advance('2h');
  await app.send(late.id, 'ok', 'too late');
  await app.queues.resume('default');
  await app.drain();
  expect([await app.result(early), await app.result(late)]).toEqual(['in time', undefined]);
});

it('gives calls that are made together the messages in order', async () => {
  const { app, id } = await tried((flow) => Promise.all(range(3).map(() => flow.receive('vote'))));
  for (const vote of 'abc') await app.send(id, 'vote', vote);
  await app.drain();
  expect(await app.result(id)).toEqual(['a', 'b', 'c']);
});

it('gives a message to the latest race of a loop, and not to a call that lost an earlier one', async () => {
  const run = async (flow) => {
    const cart = [];
    while (cart.at(-1) !== 'pay') cart.push(await Promise.race([flow.receive('add'), flow.receive('pay')]));
    return cart;
  };
  const { app, id } = await tried(run);
  for (const name of ['add', 'add', 'pay']) {
    await app.send(id, name, name);
    await app.drain();
  }
  expect(await app.result(id)).toEqual(['add', 'add', 'pay']);
});

it('throws on a message that the schema refuses, and a retry waits for the next', async () => {
  const { app, id, record } = await tried((flow) =>
    flow.receive('paid', { schema: z.object({ at: z.coerce.date() }) }),
  );
  await app.send(id, 'paid', { at: 'never' });
  await app.advance('1m');
  expect(await record()).toMatchObject({
    state: 'waiting',
    errors: [{ code: 'INVALID_PAYLOAD', message: /The value of the message 'paid' is not valid. value.at/ }],
  });
  await app.send(id, 'paid', { at: 5 });
  await app.drain();
  expect(await app.result(id)).toEqual({ at: new Date(5) });
});

it('keeps the messages of an operation that is replaced, and lets a suspended one end before its successor', async () => {
  const Flow = define('flow', { run: async (flow) => [flow.payload, await flow.receive('go')], ifExists: 'replace' });
  const app = createTestApp({ operations: [Flow] });
  const dispatch = (payload) => app.dispatch(Flow, payload, { key: 'k' });
  const first = await dispatch(1);
  await app.send(first.id, 'go', 'kept');
  await dispatch(2);
  await app.drain();
  const suspended = await dispatch(3);
  await app.drain();
  const successor = await dispatch(4);
  for (const value of ['a', 'b']) {
    await app.send(Flow, { key: 'k' }, 'go', value);
    await app.drain();
  }
  expect(await Promise.all([first, suspended, successor].map((record) => app.result(record)))).toEqual([
    [2, 'kept'],
    [3, 'a'],
    [4, 'b'],
  ]);
});

it('refuses bad input and too many messages, and loses none that it has', async () => {
  const { app, id, record } = await tried((flow) => flow.sleep('pause', '1h').then(() => flow.receive('item')));
  await expect(app.send(id, '')).rejects.toThrow('The name of a message');
  await expect(app.send({ id }, 'item')).rejects.toThrow('Pass record.id');
  await expect(app.send(id, 'item', () => {})).rejects.toThrow('message is a function');
  await expect(app.send(id, 'item', 'x'.repeat(2 ** 20))).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
  await expect(app.send(id, 'item', 1, { key: 1 })).rejects.toThrow("send() has no option 'key'");
  await Promise.all(range(10_000).map((n) => app.send(id, 'item', n)));
  await expect(app.send(id, 'item')).rejects.toThrow('has had 10000 messages, which is the limit');
  await app.advance('1h');
  expect(await record()).toMatchObject({ result: 0, messages: 10_000 });
});

it('loses none of a burst to the receives that lost earlier races', async () => {
  const run = async (flow) => {
    const cart = [];
    for (let item; item !== true; await flow.step(`save ${cart.push(item)}`, () => {}))
      item = await Promise.race([flow.receive('add'), flow.receive('pay')]);
    return cart;
  };
  const { app, id } = await tried(run);
  for (const [name, value] of [['add', 1], ['add', 2], ['add', 3], ['pay']]) await app.send(id, name, value);
  await app.drain();
  expect(await app.result(id)).toEqual([1, 2, 3, true]);
});

it('waits again after a retry by hand, if the timeout was what failed the operation', async () => {
  const { app, id } = await tried(
    async (flow) => (await flow.receive('ok', { timeout: '1d' })) ?? flow.fail('Too late.'),
  );
  await expect(app.advance('2d')).rejects.toThrow('Too late.');
  await app.retry(id);
  await app.advance('23h');
  await app.send(id, 'ok', 'at last');
  await app.drain();
  expect(await app.result(id)).toBe('at last');
});

it('is not taken again by the new work of a key', async () => {
  const taken = [];
  const run = async (flow) => taken.push([flow.payload, await flow.receive('pay')]) && flow.postpone();
  const app = createTestApp({ operations: [define('flow', { run, ifExists: 'replace' })] });
  const { id } = await app.dispatch('flow', 1, { key: 'k' });
  await app.send(id, 'pay', 100);
  await app.drain();
  await app.dispatch('flow', 2, { key: 'k' });
  await app.drain();
  expect(taken).toEqual([[1, 100]]);
});
