/** Rule 3: a step with an undo, once begun, is completed and undone. Also the idempotency keys that this rests on. */

import { setTimeout } from 'node:timers/promises';
import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { aborted, appOn, define, gate, reaches, runningApp } from '../../support/apps.ts';
import { BACKENDS } from '../../support/backends.ts';
import { deployment } from '../../support/processes.ts';
import { flaky, payments, tried, triedToFail } from './support.ts';

describe.each(BACKENDS)('a charge whose answer is lost, on $name,', ({ fresh }) => {
  it.each([
    ["the operation's signal", (flow) => aborted(flow.signal).then((reason) => Promise.reject(reason)), 2],
    ['its own signal', (flow, { signal }) => aborted(flow.signal).then(() => setTimeout(20, 0, { signal })), 1],
  ])('is refunded after a cancel, if it listens to %s', async (_, answer, expectedCalls) => {
    const [bank, charged] = [payments(), gate()];
    let calls = 0;
    const charge = async (flow, context) => {
      const id = bank.charge(context);
      if (++calls === 1) await (charged.open() ?? answer(flow, context));
      return id;
    };
    const run = (flow) => flow.step('charge', (context) => charge(flow, context), { undo: bank.refund });
    const app = await runningApp(fresh(), [define('flow', { run })]);
    const { id } = await app.dispatch('flow');
    await charged.opened;
    await app.cancel(id);
    await reaches(app, id, { state: 'canceled', undos: 0 });
    expect([bank.log, calls]).toEqual([['charge', 'refund'], expectedCalls]);
  });

  it('is refunded if its worker was killed, and the operation is then canceled', async () => {
    const { app, spawn, start, events } = deployment(fresh(), { withFlows: true, lease: 500 });
    const { id } = await app.dispatch('booking');
    await start('operator');
    await spawn(['worker'], { ROLE: 'dies at charge' }).exit;
    await app.cancel(id);
    await start('worker');
    await reaches(app, id, { state: 'canceled', undos: 0 });
    expect(['seat', 'charge', 'undo charge', 'undo seat'].map((kind) => events(kind).length)).toEqual([1, 2, 1, 1]);
  });
});

it.each([
  ['a response', (id) => Object.assign(new Response(''), { id })],
  ['1.1 MB', (id) => ({ id, body: 'x'.repeat(1_100_000) })],
])('undoes a step that returns %s', async (_, wrap) => {
  const bank = payments();
  const run = (flow) =>
    flow.step('charge', (context) => wrap(bank.charge(context)), { undo: ({ id }) => bank.refund(id) });
  const { record } = await triedToFail(run);
  expect([bank.log, await record()]).toMatchObject([
    ['charge', 'refund'],
    { state: 'failed', undos: 0, errors: [{ message: expect.stringContaining('cannot be recorded') }] },
  ]);
});

describe('a step that has timed out', () => {
  function timingOut(bank, next = () => {}, staysSlow = false) {
    const charge = (context) =>
      bank.log.length === 0 || staysSlow ? bank.charge(context) && aborted(context.signal) : bank.charge(context);
    return (flow) =>
      flow.step('charge', charge, { timeout: 20, undo: bank.refund }).catch(async () => {
        await next(flow);
        flow.fail();
      });
  }

  it('is done again with its key, and undone', async () => {
    const bank = payments();
    const { record } = await triedToFail(timingOut(bank));
    expect([bank.log, (await record()).undos]).toEqual([['charge', 'refund'], 0]);
  });

  it.each([
    ['after 23 hours', (flow) => flow.sleep('pause', '24h'), {}, 'may have forgotten'],
    ["with onInterrupt: 'fail'", undefined, { onInterrupt: 'fail' }, 'onInterrupt'],
  ])('owes its undo %s', async (_, next, options, cause) => {
    const bank = payments();
    const { app, record } = await triedToFail(timingOut(bank, next, true), options);
    await app.advance('25h');
    expect([bank.log, await record()]).toMatchObject([
      ['charge'],
      { state: 'failed', undos: 1, reason: expect.stringContaining(cause) },
    ]);
    expect(await app.doctor()).toContainEqual(expect.objectContaining({ check: 'undos', level: 'problem' }));
  });
});

it('does not repeat or undo a step that threw by itself', async () => {
  const log = [];
  const { record } = await triedToFail(
    (flow) => flow.step('charge', flaky(log, 'charge'), { undo: () => log.push('refund') }),
    { tries: 1 },
  );
  expect([log, await record()]).toMatchObject([['charge'], { state: 'failed', undos: 0 }]);
});

describe('an idempotency key', () => {
  it('is new after an undo, so that an order which is retried is paid', async () => {
    const bank = payments();
    const { app, id, record } = await triedToFail((flow) =>
      bank.step(flow).then(() => flow.attempt === 1 && flow.fail()),
    );
    await app.retry(id);
    await app.drain();
    expect([bank.held(), (await record()).state]).toEqual([1, 'finished']);
  });

  it('differs between steps, operations and undos, and stays across the tries of each', async () => {
    const keys = [];
    const work = ({ idempotencyKey }) => keys.push(idempotencyKey) % 2 === 1 && Promise.reject(new Error('503'));
    const run = async (flow) => {
      for (const name of ['a', 'b']) await flow.step(name, work, { undo: (_, context) => work(context) });
      flow.cancel();
    };
    const { app } = await tried(run, { backoff: 0 });
    await app.dispatch('flow');
    await app.drain();
    expect(keys.map((key) => keys.indexOf(key))).toEqual([0, 2, 4, 6, 8, 10, 12, 14].flatMap((n) => [n, n]));
  });

  it('is new after a replace, for a reused id and after continueWith', async () => {
    const keys = new Set();
    const run = async (flow) => {
      await flow.step('pay', ({ idempotencyKey }) => keys.add(idempotencyKey).size);
      if (flow.payload === 'postpones') flow.postpone({ for: '1h' });
      if (flow.payload === 'continues') flow.continueWith('ends');
    };
    const app = createTestApp({ operations: [define('flow', { run })] });
    for (const payload of ['postpones', 'continues'])
      await app.dispatch('flow', payload, { key: 'k', ifExists: 'replace' }).then(() => app.drain());
    for (const _ of [1, 2]) {
      await app.dispatch('flow', 'ends', { id: 'same' });
      await app.drain();
      await app.delete('same');
    }
    expect(keys.size).toBe(5);
  });
});

describe.each(BACKENDS)('a parent on $name', ({ fresh }) => {
  it('refunds although the child whose result it had used was erased', async () => {
    const bank = payments();
    const Quote = define('quote', { run: () => ({ cents: 900 }) });
    const run = async (flow) => {
      const { cents } = await flow.call('quote', Quote, undefined, { tags: ['ada'] });
      await bank.step(flow, `charge ${cents}`);
      await flow.receive('packed');
    };
    const app = await runningApp(fresh(), [Quote, define('flow', { run })]);
    const { id } = await app.dispatch('flow');
    await reaches(app, id, { state: 'waiting', undos: 1 });
    await app.erase({ tag: 'ada' });
    await reaches(app, id, { state: 'failed', undos: 0 });
    expect(bank.log).toEqual(['charge', 'refund']);
  });

  it('that fails cancels its other child before it refunds', async () => {
    const bank = payments();
    const Ship = define('ship', { run: (task) => task.receive('go').then(() => bank.log.push('ship')) });
    const Bill = define('bill', { run: (task) => task.fail() });
    const run = (flow) =>
      bank
        .step(flow)
        .then(() => Promise.all([flow.call('ship', Ship, undefined, { id: 'ship' }), flow.call('bill', Bill)]));
    const app = await runningApp(fresh(), [Ship, Bill, define('flow', { run })]);
    await reaches(app, (await app.dispatch('flow')).id, 'failed');
    expect([bank.log, (await app.get('ship')).state]).toEqual([['charge', 'refund'], 'canceled']);
  });

  it('is undone after a grandchild, although the child between has no undo', async () => {
    const log = [];
    const undone = (flow, name, ms) =>
      flow.step(name, () => {}, { undo: () => setTimeout(ms).then(() => log.push(name)) });
    const Leaf = define('leaf', { run: (task) => undone(task, 'leaf', 300).then(() => task.receive('never')) });
    const Middle = define('middle', { run: (task) => task.call('leaf', Leaf, undefined, { id: 'leaf' }) });
    const run = (flow) => undone(flow, 'parent', 0).then(() => flow.call('middle', Middle));
    const app = await runningApp(fresh(), [Leaf, Middle, define('flow', { run })]);
    const { id } = await app.dispatch('flow');
    await reaches(app, 'leaf', 'waiting');
    await app.cancel(id);
    await reaches(app, id, 'canceled');
    expect(log).toEqual(['leaf', 'parent']);
  });

  it('undoes a call whose child finished while the parent was not running', async () => {
    const [place, log] = [fresh(), []];
    const Ship = define('ship', { run: () => 'parcel' });
    const run = (flow) =>
      flow.call('ship', Ship, undefined, { id: 'ship', queue: 'yard', undo: (parcel) => log.push(parcel) });
    const app = await runningApp(place, [Ship, define('flow', { run })], {}, { queues: ['default'] });
    const { id } = await app.dispatch('flow');
    await reaches(app, id, 'waiting');
    await app.hold(id);
    await appOn(place, [Ship])
      .worker({ queues: ['yard'] })
      .start();
    await reaches(app, 'ship', 'finished');
    await app.cancel(id);
    await reaches(app, id, { state: 'canceled', undos: 0 });
    expect(log).toEqual(['parcel']);
  });
});

describe('a step that has timed out, and whose error run() has caught,', () => {
  function fallingBack(bank, provider, next) {
    const charge = (context) =>
      provider.isSlow ? bank.charge(context) && aborted(context.signal) : bank.charge(context);
    const invoice = () => {
      provider.isSlow = provider.staysSlow;
      bank.log.push('invoice');
    };
    return async (flow) => {
      await flow.step('charge', charge, { timeout: 20, undo: bank.refund }).catch(() => flow.step('invoice', invoice));
      await next?.(flow);
    };
  }

  it.each([
    ['the operation finishes', undefined],
    ['a wait outlasts its key', (flow) => flow.sleep('pause', '3d')],
    ['the run starts afresh', (flow) => flow.payload || flow.continueWith(true)],
  ])('is undone before %s', async (_, next) => {
    const bank = payments();
    const { app, record } = await tried(fallingBack(bank, { isSlow: true }, next));
    await app.advance('3d');
    expect([bank.log.slice(0, 3), (await record()).state]).toEqual([['charge', 'invoice', 'refund'], 'finished']);
  });

  it('keeps the operation from finishing while the other side is down', async () => {
    const [bank, provider] = [payments(), { isSlow: true, staysSlow: true }];
    const { app, record } = await tried(fallingBack(bank, provider), { backoff: '1m' });
    expect(await record()).toMatchObject({ state: 'scheduled', undos: 1 });
    provider.isSlow = false;
    await app.advance('1m');
    expect([bank.log, (await record()).state]).toEqual([['charge', 'invoice', 'refund'], 'finished']);
  });

  it('stands if it is asked for again, and works then', async () => {
    const bank = payments();
    const charge = (context) =>
      bank.log.length === 0 ? bank.charge(context) && aborted(context.signal) : bank.charge(context);
    const step = (flow) => flow.step('charge', charge, { timeout: 20, undo: bank.refund });
    await tried((flow) => step(flow).catch(() => step(flow)));
    expect(bank.log).toEqual(['charge']);
  });
});

it('does an undo that is owed before a retry, since it may have taken effect', async () => {
  const [bank, line] = [payments(), { isDown: true }];
  const undo = (id) => bank.refund(id) ?? (line.isDown && Promise.reject(new Error('The answer was lost.')));
  const run = (flow) => bank.step(flow, 'charge', { undo }).then(() => line.isDown && flow.fail());
  const { app, id, record } = await triedToFail(run, { backoff: 0 });
  await app.retry(id).then(() => app.drain());
  expect(await record()).toMatchObject({ state: 'failed', undos: 1 });
  await expect(app.runNow(id)).rejects.toThrow('owes an undo');
  line.isDown = false;
  await app.retry(id).then(() => app.drain());
  expect([bank.log, (await record()).state]).toEqual([['charge', 'refund', 'charge'], 'finished']);
});

it('retries a child of an order that was refunded only together with that order', async () => {
  const bank = payments();
  const Ship = define('ship', { run: (task) => (task.attempt === 1 ? task.fail() : bank.log.push('ship')) });
  const { app, record } = await triedToFail((flow) => bank.step(flow).then(() => flow.call('ship', Ship)), {}, [Ship]);
  expect(await app.retryMany({ name: 'ship' })).toBe(0);
  await app.retryMany({ state: 'failed' }).then(() => app.drain());
  expect([bank.log, (await record()).state]).toEqual([['charge', 'refund', 'charge', 'ship'], 'finished']);
});

it('says in the log that a step behind fail() was not begun', async () => {
  const run = (flow) =>
    flow
      .step('a', () => {})
      .then(() => flow.fail())
      .catch(() => flow.step('refund', () => {}));
  const { record } = await triedToFail(run);
  expect((await record()).logs).toMatchObject([
    { message: expect.stringContaining("did not begin the step 'refund'") },
  ]);
});

it.each([undefined, 'checkout'])(
  'does the steps within a step that was undone again, in a retry from %s',
  async (from) => {
    const bank = payments();
    const run = (flow) =>
      flow
        .step('checkout', () => flow.step('charge', bank.charge), { undo: bank.refund })
        .then(() => flow.attempt === 1 && flow.fail());
    const { app, id } = await triedToFail(run);
    await app.retry(id, { from }).then(() => app.drain());
    expect(bank.log).toEqual(['charge', 'refund', 'charge']);
  },
);

it('refunds an order that has won a race in its retry, which it had lost before', async () => {
  const bank = payments();
  const run = async (flow) => {
    if ((await flow.race({ ok: flow.receive('ok'), late: flow.sleep('late', '3d') })).name === 'late') flow.fail();
    await bank.step(flow).then(() => flow.receive('packed'));
  };
  const { app, id, record } = await triedToFail(run);
  await app.advance('3d');
  await app.retry(id).then(() => app.drain());
  await app.send(id, 'ok').then(() => app.drain());
  expect(await app.doctor({ replay: true })).toContainEqual(expect.objectContaining({ check: 'replay', level: 'ok' }));
  await app.cancel(id).then(() => app.drain());
  expect([bank.log, (await record()).state]).toEqual([['charge', 'refund'], 'canceled']);
});

it('lets a person say that an undo which is owed was done by hand, and retry', async () => {
  const bank = payments();
  const run = (flow) =>
    bank.step(flow, 'charge', { undo: () => flow.fail() }).then(() => flow.attempt === 1 && flow.fail());
  const { app, id, record } = await triedToFail(run);
  await app.undo(id, { byHand: true }).then(() => app.drain());
  expect(await record()).toMatchObject({ state: 'failed', undos: 0, reason: null });
  await app.retry(id).then(() => app.drain());
  expect([bank.log, (await record()).state]).toEqual([['charge', 'charge'], 'finished']);
});

describe('a call', () => {
  const Pay = define('pay', { run: (task) => (task.payload === 'declined' ? task.fail() : 'paid') });

  it.each([
    ['undone', { undo() {} }, undefined],
    ['rewound', {}, 'pay'],
  ])('that was %s is refused if its id leads to the child that had finished', async (_, options, from) => {
    const run = (flow) => flow.call('pay', Pay, 1, { id: 'pay', ...options }).then(() => flow.fail());
    const { app, id, record } = await triedToFail(run, {}, [Pay]);
    await app.retry(id, { from }).then(() => app.drain());
    expect((await record()).errors.at(-1)).toMatchObject({ code: 'ID_CONFLICT' });
  });

  it('does not undo an operation that it has only awaited', async () => {
    const log = [];
    const run = async (flow) => {
      await flow.step('other', () => flow.app.dispatch(Pay, 1, { id: 'pay' }).then(() => {}));
      await flow.call('pay', Pay, 1, { id: 'pay', undo: () => log.push('refund') });
      flow.fail();
    };
    const { record } = await triedToFail(run, {}, [Pay]);
    expect([log, await record()]).toMatchObject([[], { state: 'failed', undos: 0 }]);
  });

  it('with an undo keeps its child from a retry, once the parent has paid in another way', async () => {
    const bank = payments();
    const { app } = await triedToFail(
      (flow) => flow.call('card', Pay, 'declined', { undo() {} }).catch(() => bank.step(flow)),
      {},
      [Pay],
    );
    expect([await app.retryMany({ state: 'failed' }), await app.counts()]).toMatchObject([
      0,
      { failed: 1, finished: 1 },
    ]);
  });
});

it.each([0, 20])(
  'completes and undoes a step with steps within it, if one beside it throws after %s ms',
  async (ms) => {
    const bank = payments();
    const checkout = async (flow) => {
      const id = await flow.step('charge', (context) => setTimeout(60, bank.charge(context)));
      return flow.step('book', () => id);
    };
    const stock = () => (ms ? setTimeout(ms) : Promise.resolve()).then(() => Promise.reject(new Error('none')));
    const run = (flow) =>
      Promise.all([flow.step('checkout', () => checkout(flow), { undo: bank.refund }), flow.step('stock', stock)]);
    const { record } = await triedToFail(run, { tries: 1 });
    expect([bank.held(), await record()]).toMatchObject([0, { state: 'failed', undos: 0 }]);
  },
);

describe('a retry that takes another way, because the card is now declined,', () => {
  async function retried(middle = () => {}) {
    const log = [];
    const card = () => log.push('card') > 1 && Promise.reject(new Error('declined'));
    const run = async (flow) => {
      await flow.step('card', card, { undo() {} }).catch(async () => {
        if (await flow.patched('check')) await flow.step('check', () => log.push('check'));
        await flow.step('bank', () => log.push('bank'));
      });
      await middle(flow);
      await flow.step('ship', flaky(log, 'ship'));
    };
    const kit = await triedToFail(run, { tries: 1 });
    await kit.app.retry(kit.id).then(() => kit.app.drain());
    return { ...kit, log };
  }

  it('has its patches, and is rewound by the order in which it has gone', async () => {
    const { app, id, log } = await retried((flow) => flow.sleep('pause', 0));
    await app.retry(id, { from: 'ship' }).then(() => app.drain());
    await app.retry(id, { from: 'bank' }).then(() => app.drain());
    expect(log).toEqual(['card', 'ship', 'card', 'check', 'bank', 'ship', 'ship', 'bank', 'ship']);
  });

  it('waits for a person if a step of the first way still stands', async () => {
    const { app, id, log, record } = await retried((flow) => flow.step('mail', () => {}));
    expect((await record()).reason).toContain('may have had another outcome');
    await app.proceed(id).then(() => app.drain());
    expect(log.slice(3)).toEqual(['check', 'bank', 'ship']);
  });
});

it('is no problem for doctor while a retry does a call again', async () => {
  const Pay = define('pay', { run: (task) => task.sleep('pause', '1h') });
  const run = (flow) =>
    flow
      .call('pay', Pay, 1, { undo() {} })
      .then(() => flow.step('mail', () => {}))
      .then(() => flow.fail());
  const { app, id } = await triedToFail(run, {}, [Pay]);
  await app.advance('1h');
  await app.retry(id).then(() => app.drain());
  expect(await app.doctor({ replay: true })).toContainEqual(expect.objectContaining({ check: 'replay', level: 'ok' }));
});
