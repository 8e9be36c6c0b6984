/** Rule 1: what `run()` has acted on stands. Also the tries of a step. */

import { DURABLE, startRedis } from '@operant/servers';
import { describe, expect, it } from 'vitest';
import { aborted, define, gate, payloads, reaches, runningApp } from '../../support/apps.ts';
import { BACKENDS, owned } from '../../support/backends.ts';
import { flaky, payments, timelineOf, tried, triedToFail } from './support.ts';

class Declined extends Error {}

describe.each(BACKENDS)('an error that run() has acted on, on $name,', ({ fresh }) => {
  const ways = {
    catch: (flow, ship, makeUp) => flow.step('ship', ship).catch((error) => makeUp().then(() => Promise.reject(error))),
    finally: (flow, ship, makeUp) => flow.step('ship', ship).finally(makeUp),
    'a new error': (flow, ship, makeUp) =>
      flow.step('ship', ship).catch(() => makeUp().then(() => Promise.reject(new Error('not shipped')))),
  };
  it.each(Object.keys(ways))('stands after a %s, so that an order is not both refunded and shipped', async (way) => {
    const log = [];
    const run = async (flow) => {
      await flow.step('charge', () => log.push('charge'));
      await ways[way](flow, flaky(log, 'ship'), () => flow.step('refund', () => log.push('refund')));
    };
    const app = await runningApp(fresh(), [define('flow', { run, backoff: 0, tries: 3 })]);
    const { id } = await app.dispatch('flow');
    const { attempts } = await reaches(app, id, 'failed');
    expect(attempts).toBe(way === 'a new error' ? 3 : 1);
    await app.retry(id);
    await reaches(app, id, 'failed');
    expect(log).toEqual(['charge', 'ship', 'refund']);
  });
});

it('tries a step again whose error escapes, although a step beside it was under way', async () => {
  const log = [];
  const run = (flow) => Promise.all([flow.step('a', flaky(log, 'a')), flow.step('b', () => log.push('b'))]);
  const { record } = await tried(run, { backoff: 0 });
  expect([log, (await record()).state]).toEqual([['a', 'b', 'a'], 'finished']);
});

it('says in the log that a failure stands after a retry by hand, and a rewind takes it out', async () => {
  const log = [];
  const run = (flow) =>
    flow.step('ship', flaky(log, 'ship')).finally(() => flow.step('unlock', () => log.push('unlock')));
  const { app, id, record } = await triedToFail(run);
  await app.retry(id);
  await app.drain();
  expect(await record()).toMatchObject({
    state: 'failed',
    logs: [{ message: expect.stringMatching(/'ship' stands.*--from/) }],
  });
  await app.retry(id, { from: 'ship' });
  await app.drain();
  expect([log, (await record()).state]).toEqual([['ship', 'unlock', 'ship', 'unlock'], 'finished']);
});

describe('what call() throws', () => {
  it('is replayed, although the queue has room again', async () => {
    const log = [];
    const Sms = define('sms', { run: () => log.push('sms') });
    const run = async (flow) => {
      await flow
        .call('sms', Sms, undefined, { maxPending: flow.attempt === 1 ? 0 : 10 })
        .catch(({ code }) => flow.step('letter', () => log.push(code)));
      await flow.sleep('pause', '1h');
    };
    const { app, record } = await tried(run, {}, { others: [Sms] });
    await app.advance('1h');
    expect([log, (await record()).state]).toEqual([['QUEUE_FULL'], 'finished']);
  });

  it('leads the cleanup to the undo behind it', async () => {
    const [bank, Child] = [payments(), define('child')];
    const run = async (flow) => {
      await flow.step('take the id', () => flow.app.schedule(Child, 'in 1h', 1, { id: 'taken' }).then(() => {}));
      await flow
        .call('child', Child, 2, { id: 'taken' })
        .catch(({ code }) => code === 'ID_CONFLICT' && bank.step(flow));
      await flow.step('free the id', () => flow.app.delete('taken'));
      flow.fail();
    };
    const { record } = await triedToFail(run, {}, [Child]);
    expect([bank.log, await record()]).toMatchObject([['charge', 'refund'], { state: 'failed', undos: 0 }]);
  });

  it('is never an outage of the store, which the call waits out', async () => {
    const [server, isDown] = [await owned(startRedis(DURABLE)), gate()];
    function* items() {
      yield* payloads(1200);
      void server.kill().then(isDown.open);
    }
    const run = (flow) =>
      flow.callMany('parts', 'part', flow.attempt === 1 ? items() : payloads(1200)).then(({ length }) => length);
    const app = await runningApp({ store: server.url }, [define('part'), define('flow', { run, tries: 1 })], {
      lease: '30s',
    });
    const { id } = await app.dispatch('flow');
    await isDown.opened;
    await expect(app.get(id)).rejects.toMatchObject({ code: 'UNAVAILABLE' });
    await server.start();
    expect(await reaches(app, id, 'finished')).toMatchObject({ result: 1200, errors: [] });
    expect(await app.counts()).toMatchObject({ finished: 1201 });
  });
});

describe('an error whose class is not listed', () => {
  it.each([
    ['rethrows', (_, error) => Promise.reject(error)],
    ['takes another branch', (flow, _, log) => flow.step('page', () => log.push('page'))],
    ['throws an error of its own', () => Promise.reject(new Error('no'))],
  ])('makes a replay that %s diverge, until a deploy lists it', async (_, otherwise) => {
    const [log, options] = [[], {}];
    const run = async (flow) => {
      await flow
        .step(
          'card',
          flaky(log, 'card', 1, () => new Declined()),
          options,
        )
        .catch((error) =>
          error instanceof Declined ? flow.step('wallet', () => log.push('wallet')) : otherwise(flow, error, log),
        );
      await flow.sleep('pause', '1h');
    };
    const { app, record } = await tried(run);
    await app.advance('1h');
    expect(await record()).toMatchObject({ errors: [], reason: expect.stringContaining('{ errors: [Declined] }') });
    options.errors = [Declined];
    await app.advance('1m');
    expect([log, await record()]).toMatchObject([['card', 'wallet'], { state: 'finished', divergedAt: null }]);
  });
});

describe('tries', () => {
  it('of the class start afresh with each new step', async () => {
    const log = [];
    const run = async (flow) => {
      for (let n = 0; n < 30; n++) await flow.step(`${n}`, flaky(log, `${n}`));
    };
    const { record } = await tried(run, { backoff: 0, tries: 2 });
    expect([log.length, (await record()).state]).toEqual([60, 'finished']);
  });

  it('of a step hold no slot, keep its key, and come before run() sees the error', async () => {
    const [keys, caught] = [[], []];
    const work = ({ idempotencyKey }) => Promise.reject(new Error(`down ${keys.push(idempotencyKey)}`));
    const run = (flow) =>
      flow.step('pay', work, { tries: 3, backoff: ['1m', '10m'] }).catch(({ message }) => caught.push(message));
    const { app, id, record } = await tried(run, { tries: 1 });
    expect(await record()).toMatchObject({
      state: 'waiting',
      reason: expect.stringContaining('try 1 of 3 failed: down 1'),
    });
    await app.advance('10m');
    expect([keys.length, caught]).toEqual([2, []]);
    await app.advance('3m');
    expect([new Set(keys).size, caught, (await record()).state]).toEqual([1, ['down 3'], 'finished']);
    expect(await timelineOf(app, id)).toEqual(Array(3).fill('step pay threw'));
  });

  it('of a step fail the operation when they are spent, and a retry by hand brings all of them and a new key', async () => {
    const keys = [];
    const work = ({ idempotencyKey }) => keys.push(idempotencyKey) < 4 && Promise.reject(new Error('down'));
    const { app, id, record } = await triedToFail((flow) => flow.step('pay', work, { tries: 2, backoff: 0 }));
    expect([keys.length, (await record()).state]).toEqual([2, 'failed']);
    await app.retry(id);
    await app.drain();
    expect([keys.map((key) => keys.indexOf(key)), (await record()).state]).toEqual([[0, 0, 2, 2], 'finished']);
  });

  it('are not spent on an error whose class is listed', async () => {
    const log = [];
    const options = { tries: 5, errors: [Declined] };
    const { record } = await tried((flow) =>
      flow
        .step(
          'pay',
          flaky(log, 'pay', 9, () => new Declined()),
          options,
        )
        .catch(() => 'declined'),
    );
    expect([log, (await record()).result]).toEqual([['pay'], 'declined']);
  });

  it('each end at the timeout of their step, which aborts its signal', async () => {
    const reasons = [];
    const work = ({ signal }) => (reasons.length > 0 ? 'paid' : aborted(signal).then(({ code }) => reasons.push(code)));
    const { record } = await tried((flow) => flow.step('pay', work, { tries: 2, backoff: 0, timeout: 30 }));
    expect([reasons, (await record()).result]).toEqual([['TIMEOUT'], 'paid']);
  });
});
