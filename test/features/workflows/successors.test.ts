/** Rule 5: an accepted message is received, handed to a successor, or reported. Also `continueWith` and `messages`. */

import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { appOn, countsReach, define, gate, reaches, runningApp } from '../../support/apps.ts';
import { BACKENDS } from '../../support/backends.ts';
import { payments, tried, triedToFail } from './support.ts';

/** Collects messages until there is a pause, and then flushes them. */
function collector(flush) {
  const run = async (flow) => {
    const items = [];
    const next = () => flow.receive('item', { timeout: 100 });
    for (let item = await next(); item; item = await next()) items.push(item);
    await flow.step('flush', () => flush(items, flow));
  };
  return define('digest', { run });
}

describe.each(BACKENDS)('on $name', ({ fresh }) => {
  it('a message that comes during the flush reaches a successor, or is reported', async () => {
    const [flushes, begun, sent] = [[], gate(), gate()];
    const Digest = collector(
      (items, { payload }) => flushes.push([payload, ...items]) && (begun.open() ?? sent.opened),
    );
    const app = await runningApp(fresh(), [Digest]);
    await app.send(Digest, { key: 'k', start: 'first' }, 'item', 1);
    await begun.opened;
    const { id } = await app.get(Digest, { key: 'k' });
    await app.send(Digest, { key: 'k', start: 'second' }, 'item', 2);
    await app.send(Digest, { key: 'k' }, 'item', 3);
    sent.open();
    await countsReach(app, { finished: 2 });
    expect(flushes).toEqual([
      ['first', 1],
      ['second', 2],
    ]);
    expect(await app.get(id)).toMatchObject({ unread: 1, reason: expect.stringContaining('1 unread message') });
    expect(app.logger.text()).toContain('1 unread message');
  });

  it('senders that race to start a key lose no message, and count an id once', async () => {
    const [place, seen] = [fresh(), []];
    const Once = define('once', {
      run: (flow) => flow.receive('item').then((item) => flow.step('note', () => seen.push(item))),
    });
    const apps = [await runningApp(place, [Once]), appOn(place, [Once])];
    const send = (app, n) => app.send(Once, { key: 'k', start: undefined }, 'item', n, { id: n });
    const numbers = Array.from({ length: 20 }, (_, n) => n);
    const sent = await Promise.all(numbers.flatMap((n) => apps.map((app) => send(app, n))));
    await countsReach(apps[0], { finished: 20 });
    expect([sent.filter(Boolean).length, seen]).toEqual([20, numbers]);
    expect([await send(apps[1], 3), await apps[0].counts()]).toMatchObject([
      false,
      { finished: 20, scheduled: 0, waiting: 0 },
    ]);
  });

  it('an operation that has taken the key meanwhile passes on the messages that it does not receive', async () => {
    const [begun, sent] = [gate(), gate()];
    const run = (flow) =>
      flow.payload === 'reader' ? flow.receive('item') : flow.step('work', () => begun.open() ?? sent.opened);
    const Task = define('task', { run });
    const app = await runningApp(fresh(), [Task]);
    await app.dispatch(Task, 'first', { key: 'k' });
    await begun.opened;
    await app.send(Task, { key: 'k', start: 'reader' }, 'item', 7);
    await app.dispatch(Task, 'second', { key: 'k', ifExists: 'replace' });
    sent.open();
    await countsReach(app, { finished: 3 });
    expect(await app.get(Task, { key: 'k' })).toMatchObject({ payload: 'reader', result: 7 });
    expect(app.logger.text()).not.toContain('unread');
  });

  it('more messages than one commit hands over keep their order, also before those that are sent meanwhile', async () => {
    const [sent, seen] = [gate(), []];
    const run = async (flow) => {
      await sent.opened;
      const items = await Promise.all(Array.from({ length: 10 }, () => flow.receive('item')));
      await flow.step('note', () => seen.push(...items));
    };
    const Ten = define('ten', { run });
    const app = await runningApp(fresh(), [Ten]);
    const numbers = Array.from({ length: 500 }, (_, n) => n);
    for (const n of numbers) {
      if (n === 450) sent.open();
      await app.send(Ten, { key: 'k', start: undefined }, 'item', n);
    }
    await countsReach(app, { finished: 50 });
    expect(seen).toEqual(numbers);
  });

  it('a loop with continueWith takes each message once and in order', async () => {
    const run = async (flow) => {
      const item = await flow.receive('item');
      return item === 'end' ? flow.payload : flow.continueWith([...flow.payload, item]);
    };
    const app = await runningApp(fresh(), [define('loop', { run })]);
    const { id } = await app.dispatch('loop', []);
    const items = Array.from({ length: 60 }, (_, n) => `${n}`.repeat(n * 5 + 1));
    for (const [n, item] of [...items, 'end'].entries()) {
      await app.send(id, 'item', item, { id: n });
      if (n < 60) expect(await app.send(id, 'item', 'again', { id: n >> 1 })).toBe(false);
    }
    expect(await reaches(app, id, 'finished')).toMatchObject({ result: items, continued: 60, unread: 0 });
  });
});

it('reports what a successor has inherited and not received, and starts no other', async () => {
  const app = createTestApp({ operations: [define('deaf')] });
  await app.send('deaf', { key: 'k', start: undefined }, 'item', 1);
  await app.advance('1m');
  const { items } = await app.list({});
  expect(items.map(({ state, unread }) => [state, unread]).sort()).toEqual([
    ['finished', 0],
    ['finished', 1],
  ]);
});

it('reports the unread messages of an operation that fails or is canceled, and a retry receives them', async () => {
  const { app, id, record } = await tried((flow) => flow.sleep('pause', '1h').then(() => flow.receive('item')));
  await app.send(id, 'item', 7);
  await app.cancel(id);
  expect((await record()).reason).toContain('1 unread message');
  await app.retry(id);
  await app.advance('1h');
  expect(await record()).toMatchObject({ result: 7, unread: 0, reason: null });
});

it('counts the id of a message for its key for 7 days, although its operation is gone', async () => {
  const app = createTestApp({ operations: [define('once', { run: (flow) => flow.receive('item') })] });
  const send = () => app.send('once', { key: 'k', start: undefined }, 'item', 1, { id: 'evt' });
  await send().then(() => app.drain());
  await app.deleteMany({ state: 'finished' });
  expect([await send(), await app.advance('6d').then(send), await app.advance('2d').then(send)]).toEqual([
    false,
    false,
    true,
  ]);
});

describe('continueWith', () => {
  it('keeps the key and the place in an ordered group, and drops the undos', async () => {
    const [bank, log] = [payments(), []];
    const run = async (flow) => {
      if (flow.payload === 1) await bank.step(flow);
      await flow.step('note', () => log.push(flow.payload));
      await flow.sleep('pause', '1h');
      if (flow.payload === 3) flow.cancel();
      if (flow.payload < 3) flow.continueWith(flow.payload + 1);
    };
    const app = createTestApp({ operations: [define('loop', { run, limit: { ordered: true } })] });
    const { id } = await app.dispatch('loop', 1, { key: 'k' });
    await app.dispatch('loop', 9);
    await app.advance('90m');
    expect(await app.dispatch('loop', 5, { key: 'k' })).toMatchObject({ id, payload: 2, steps: 1 });
    await app.advance('1d');
    expect([log, bank.log]).toEqual([[1, 2, 3, 9], ['charge']]);
  });

  it.each([
    ['a step', (flow) => flow.step('slow', () => {})],
    ['a child', (flow) => flow.call('slow', 'flow')],
  ])('is refused while %s is unfinished', async (_, begin) => {
    const { record } = await triedToFail((flow) => begin(flow) && flow.continueWith());
    expect((await record()).errors[0].message).toMatch(/'slow' is unfinished/);
  });

  it('cannot be caught, and fails on a payload that the schema refuses', async () => {
    const run = async (flow) => {
      try {
        flow.continueWith(flow.payload === undefined ? 1 : 'two');
      } catch {}
    };
    const { record } = await triedToFail(run, { payload: z.number().optional() });
    expect(await record()).toMatchObject({ state: 'failed', payload: 1, errors: [{ code: 'INVALID_PAYLOAD' }] });
  });
});

it('refuses a wrong name or value when it is sent, and gives what the schema makes of a right one', async () => {
  const messages = { paid: z.object({ at: z.coerce.date() }), done: z.void() };
  const { app, id, record } = await tried((flow) => Promise.all([flow.receive('paid'), flow.receive('done')]), {
    messages,
  });
  await expect(app.send(id, 'payed', { at: 5 })).rejects.toThrow('takes only these: paid, done');
  await expect(app.send(id, 'paid', 5)).rejects.toMatchObject({ code: 'INVALID_PAYLOAD' });
  await expect(app.send('flow', { key: 'k', start: undefined }, 'done', 5)).rejects.toMatchObject({
    code: 'INVALID_PAYLOAD',
  });
  await Promise.all([app.send(id, 'paid', { at: 5 }), app.send(id, 'done')]);
  await app.drain();
  expect([await record(), await app.counts()]).toMatchObject([
    { result: [{ at: new Date(5) }, true], messages: 2 },
    { finished: 1 },
  ]);
});

it('reports a message that was received on a way which a retry does not take again', async () => {
  const run = async (flow) => {
    await flow
      .step('card', () => flow.attempt === 1 && Promise.reject(new Error('down')))
      .catch(() => flow.receive('wire').then(() => flow.fail()));
  };
  const { app, id, record } = await triedToFail(run);
  await app.send(id, 'wire').then(() => app.drain());
  await app.retry(id).then(() => app.drain());
  expect(await record()).toMatchObject({
    state: 'finished',
    logs: [{ message: expect.stringContaining("the message 'wire'") }],
  });
});
