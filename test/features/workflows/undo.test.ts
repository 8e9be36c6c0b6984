import { setTimeout } from 'node:timers/promises';
import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { aborted, appOn, define, gate, reaches, runningApp } from '../../support/apps.ts';
import { BACKENDS } from '../../support/backends.ts';
import { timelineOf, tried } from './support.ts';

/** A class that does steps with undos and then calls `last`. `log` has all that it did. */
function saga(last, { names = ['reserve', 'charge'], undo = () => {}, ...options } = {}) {
  const log = [];
  const run = async (flow) => {
    for (const name of names) {
      const undoAndLog = async (result) => {
        await undo(name, flow);
        log.push(`undo ${result}`);
      };
      await flow.step(name, () => log.push(name) && `${name}d`, { undo: undoAndLog });
    }
    return last(flow);
  };
  const onFailure = (_, error) => log.push(`onFailure ${error.message}`);
  return { log, Flow: define('flow', { run, onFailure, tries: 1, backoff: 0, ...options }) };
}
const boom = () => Promise.reject(new Error('boom'));
const UNDONE = ['reserve', 'charge', 'undo charged', 'undo reserved'];

async function inKit(classes, payload = undefined, options = {}) {
  const app = createTestApp({ operations: classes });
  app.expectFailure();
  const { id } = await app.dispatch(classes[0], payload, options);
  await app.drain();
  return { app, id, record: () => app.get(id) };
}

describe.each(BACKENDS)('undo on $name', ({ fresh }) => {
  it('goes newest first, before onFailure and the end, and a retry by hand does the steps again', async () => {
    let isBroken = true;
    const { log, Flow } = saga(() => isBroken && boom(), { tries: 2 });
    const app = await runningApp(fresh(), [Flow]);
    const { id } = await app.dispatch(Flow);
    await expect(app.result(id)).rejects.toThrow('failed: boom');
    expect(log.splice(0)).toEqual([...UNDONE, 'onFailure boom']);
    expect([await app.get(id), await app.steps(id)]).toMatchObject([
      { reason: null, steps: 0, undos: 0, errors: { length: 2 } },
      [],
    ]);
    isBroken = false;
    await app.retry(id);
    await app.result(id);
    expect([log, (await app.steps(id)).length]).toEqual([['reserve', 'charge'], 2]);
  });

  it('includes a step that was under way when its operation was canceled', async () => {
    const [begun, log] = [gate(), []];
    const run = async (flow) => {
      const pay = () => begun.open() ?? aborted(flow.signal).then(({ code }) => code);
      await flow.step('charge', pay, { undo: (result) => log.push(result) });
      await flow.step('ship', () => log.push('ship'));
    };
    const app = await runningApp(fresh(), [define('flow', { run, onFailure: () => log.push('onFailure') })]);
    const { id } = await app.dispatch('flow');
    await begun.opened;
    expect([await app.cancel(id), await app.cancel(id)]).toEqual([true, false]);
    await expect(app.result(id)).rejects.toMatchObject({ code: 'OPERATION_CANCELED' });
    expect(log).toEqual(['OPERATION_CANCELED']);
  });

  it('follows a timeout, and is done by dispatchNow where there is no worker', async () => {
    const { log, Flow } = saga((flow) => aborted(flow.signal), { timeout: 400 });
    const app = appOn(fresh(), [Flow]);
    const { id } = await app.dispatchNow(Flow).catch((error) => error);
    expect(log).toEqual([...UNDONE, expect.stringContaining('onFailure The attempt timed out')]);
    expect((await app.get(id)).state).toBe('failed');
  });

  it('of a canceled parent follows that of its children', async () => {
    const log = [];
    const undone = (flow, name) => flow.step(name, () => {}, { undo: () => log.push(name) });
    const Child = define('child', { run: (task) => undone(task, 'child').then(() => task.receive('never')) });
    const run = (flow) => undone(flow, 'parent').then(() => flow.call('child', Child, undefined, { id: 'child' }));
    const app = await runningApp(fresh(), [Child, define('flow', { run })]);
    const { id } = await app.dispatch('flow');
    await reaches(app, 'child', 'waiting');
    await app.cancel(id);
    await reaches(app, id, 'canceled');
    expect(log).toEqual(['child', 'parent']);
  });
});

it('retries an undo with tries of its own, shows that on the record, and skips what is undone', async () => {
  let refusals = 3;
  const undo = (name) => name === 'reserve' && refusals-- > 0 && Promise.reject(new Error('503'));
  const { log, Flow } = saga(boom, { undo, backoff: '1m' });
  const { app, id, record } = await inKit([Flow]);
  expect(await record()).toMatchObject({
    state: 'scheduled',
    endingAs: 'failed',
    undos: 1,
    reason: "It has failed, and its steps are being undone. Try 1 of 10 failed: The undo of 'reserve' threw: 503",
    logs: [{ level: 'error', fields: { error: { message: '503' } } }],
  });
  expect([await app.cancel(id), await app.retry(id), await app.delete(id)]).toEqual([false, false, false]);
  await expect(app.send(id, 'late')).rejects.toThrow('has ended: it is failed');
  await app.advance('3m');
  expect([log, await record()]).toMatchObject([
    [...UNDONE, 'onFailure boom'],
    { state: 'failed', errors: [{ message: 'boom' }] },
  ]);
});

it('gives up an undo that keeps failing, does the others, keeps the record, and tries again when told to', async () => {
  let isDown = true;
  const undo = (name) => name === 'charge' && isDown && Promise.reject(new Error('503'));
  const { log, Flow } = saga((flow) => flow.cancel('Out of stock.'), { undo, keep: 0 });
  const { app, id, record } = await inKit([Flow]);
  await app.operator().queue();
  expect(await record()).toMatchObject({
    state: 'canceled',
    undos: 1,
    reason:
      "Out of stock. Its cleanup is incomplete. The undo of 'charge' was given up. The undo of 'charge' threw: 503",
  });
  expect(await timelineOf(app, id)).toEqual([
    'step reserve undone',
    'step charge done',
    'undo charge given up',
    'undo reserve done',
  ]);
  isDown = false;
  expect(await app.undo(id)).toBe(true);
  await app.drain();
  expect([log.slice(2), await record(), await app.undo(id)]).toMatchObject([
    ['undo reserved', 'undo charged'],
    { state: 'canceled', reason: 'Out of stock.', undos: 0 },
    false,
  ]);
});

it('finds undos behind waits and caught errors, also where such an error then failed the operation', async () => {
  const log = [];
  const run = async (flow) => {
    await flow.sleep('pause', '1h');
    await flow.step('card', boom).catch(() => flow.step('invoice', () => 7, { undo: (number) => log.push(number) }));
    const [mail] = await Promise.allSettled([flow.step('mail', boom)]);
    await flow.step('charge', () => 8, { undo: (number) => log.push(number) });
    throw mail.reason;
  };
  const { app } = await inKit([define('flow', { run, tries: 1 })]);
  await app.advance('1h');
  expect(log).toEqual([8, 7]);
});

it('shows an undo the variables as the run had left them', async () => {
  const log = [];
  const run = async (flow) => {
    const charge = await flow.step('charge', () => 'ch_1', { undo: () => log.push(`${charge} ${parcel}`) });
    const parcel = await flow.step('ship', () => 'shipped');
    flow.fail();
  };
  expect([await (await inKit([define('flow', { run })])).record(), log]).toMatchObject([
    { state: 'failed', reason: null },
    ['ch_1 shipped'],
  ]);
});

it('lets new work take the key of an operation that is being undone, after that', async () => {
  const { log, Flow } = saga((flow) => flow.receive('paid'));
  const { app, id } = await inKit([Flow], 1, { key: 'k' });
  await app.cancel(Flow, { key: 'k' });
  expect((await app.dispatch(Flow, 2, { key: 'k' })).id).not.toBe(id);
  await app.drain();
  expect(log).toEqual([...UNDONE, 'reserve', 'charge']);
});

it('refuses a step within an undo', async () => {
  const { Flow } = saga(boom, { names: ['charge'], undo: (_, flow) => flow.step('refund', () => {}) });
  expect((await (await inKit([Flow])).record()).reason).toContain('An undo cannot call this.step()');
});

describe('onFailure', () => {
  it.each([
    ['spent tries', { run: boom, tries: 3, backoff: 0 }, 'boom'],
    ['fail()', { run: (flow) => flow.fail('No.') }, 'No.'],
    ['a hook that keeps throwing', { queue: () => JSON.parse('{'), tries: 1 }, 'JSON'],
  ])('is called once after %s', async (_, options, message) => {
    const calls = [];
    const { record } = await inKit(
      [define('flow', { ...options, onFailure: (flow, error) => calls.push([flow.payload, error]) })],
      7,
    );
    expect([calls, (await record()).state]).toEqual([
      [[7, expect.objectContaining({ message: expect.stringContaining(message) })]],
      'failed',
    ]);
    expect(calls[0][1]).toBeInstanceOf(Error);
  });

  it('is called for a payload that is no longer valid', async () => {
    let checks = 0;
    const calls = [];
    const payload = z.number().refine(() => ++checks === 1);
    await inKit(
      [define('flow', { payload, tries: 1, onFailure: (flow, { code }) => calls.push(flow.payload, code) })],
      7,
    );
    expect(calls).toEqual([7, 'INVALID_PAYLOAD']);
  });

  it('is called down a chain of failed dependencies, and again after each retry that fails', async () => {
    const calls = [];
    const Flow = define('flow', {
      run: (flow) => flow.fail(),
      onFailure: (flow, { code }) => flow.step('tell', () => calls.push([flow.payload, code])),
    });
    const { app, id } = await inKit([Flow], 1);
    await app.dispatch(Flow, 3, { after: await app.dispatch(Flow, 2, { after: id, expires: '1s' }) });
    await app.retry(id);
    await app.advance('1m');
    expect(calls.sort()).toEqual([
      [1, undefined],
      [1, undefined],
      [2, 'DEPENDENCY_FAILED'],
      [3, 'DEPENDENCY_FAILED'],
    ]);
  });

  it('is retried, can sleep, and is given up in the end, while the record keeps the first error', async () => {
    let calls = 0;
    const onFailure = (flow) => flow.sleep('pause', '1h').then(() => Promise.reject(new Error(`mail ${++calls}`)));
    const { app, record } = await inKit([define('flow', { run: boom, tries: 1, onFailure })]);
    await app.advance('1d');
    expect(await record()).toMatchObject({
      state: 'failed',
      errors: [{ message: 'boom' }],
      reason: expect.stringContaining('onFailure() threw: mail 10'),
    });
  });

  it('is not called for an operation that finishes or is canceled', async () => {
    const calls = [];
    for (const run of [() => {}, (flow) => flow.cancel()])
      await inKit([define('flow', { run, onFailure: () => calls.push(1) })]);
    expect(calls).toEqual([]);
  });
});

it('has an undo wait behind a guard in run(), and leaves other branches of the replay alone', async () => {
  const [log, order] = [[], { isWithdrawn: false }];
  const run = async (flow) => {
    if (order.isWithdrawn) flow.cancel();
    const side = setTimeout(30).then(() => flow.step('side', () => {}));
    await flow.step('charge', () => {}, { undo: () => setTimeout(60).then(() => log.push('refund')) });
    await side;
    await flow.receive('paid');
  };
  const { app, id, record } = await inKit([define('flow', { run, backoff: '1m' })]);
  order.isWithdrawn = true;
  await app.cancel(id);
  await app.advance('1m');
  expect((await record()).reason).toContain("run() ended its attempt before it came to the undo of 'charge'.");
  order.isWithdrawn = false;
  await app.advance('1m');
  expect([log, (await record()).state]).toEqual([['refund'], 'canceled']);
});

it('refuses an undo within another step, and tells a test of an undo that was given up after a cancel', async () => {
  const nested = (flow) => flow.step('outer', () => flow.step('inner', () => {}, { undo: () => {} }));
  await expect(tried(nested)).rejects.toThrow("The step 'inner' has an undo and is within another step");
  const canceled = (flow) => flow.step('charge', () => {}, { undo: boom }).then(() => flow.cancel());
  await expect(tried(canceled, { backoff: 0 })).rejects.toThrow("The undo of 'charge' was given up");
});

it('tells a listener that wants no history the error with which an operation has failed, after its cleanup', async () => {
  const Flow = define('flow', { run: (op) => op.fail('not packed'), onFailure() {} });
  const app = createTestApp({ operations: [Flow] });
  const messages = [];
  app.on('failed', ({ errors }) => messages.push(errors.at(-1)?.message), { history: false });
  app.expectFailure();
  await app.dispatch(Flow);
  await app.drain();
  expect(messages).toEqual(['not packed']);
});
