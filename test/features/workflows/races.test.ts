import { setTimeout } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { aborted, define, gate, reaches, runningApp } from '../../support/apps.ts';
import { BACKENDS } from '../../support/backends.ts';
import { payments, tried, triedToFail } from './support.ts';

describe('a message that is sent between the races of a loop', () => {
  async function looping(race) {
    const run = async (flow) => {
      for (let n = 0; n < 5; n++) {
        if (await race(flow, () => flow.step(`poll ${n}`, () => false))) return n;
        await flow.sleep(`pause ${n}`, '1h');
      }
    };
    const { app, id, record } = await triedToFail(run);
    await app.send(id, 'stop');
    await app.advance('1d');
    return record();
  }

  it.each([
    ['this.race', (flow, poll) => flow.race({ poll: poll(), stop: flow.receive('stop') }).then(({ value }) => value)],
    ['Promise.race', (flow, poll) => Promise.race([poll(), flow.receive('stop')])],
    ['Promise.any', (flow, poll) => Promise.any([poll(), flow.receive('stop')])],
  ])('arrives with %s', async (_, race) => {
    expect(await looping(race)).toMatchObject({ state: 'finished', result: 1 });
  });

  it.each([
    ['a plain promise', (flow) => Promise.race([Promise.resolve(false), flow.receive('stop')])],
    ['an async helper', (flow, poll) => Promise.race([poll(), (async () => await flow.receive('stop'))()])],
    [
      'two async helpers',
      (flow, poll) => Promise.race([(async () => await poll())(), (async () => await flow.receive('stop'))()]),
    ],
  ])('has the code refused with %s', async (_, race) => {
    expect(await looping(race)).toMatchObject({
      state: 'failed',
      errors: [{ message: expect.stringContaining('write this.race(') }],
    });
  });
});

it('lets a branch receive a name again and again beside another that does steps', async () => {
  const listen = async (flow) => [await flow.receive('item'), await flow.receive('item')];
  const work = (flow) => flow.step('a', () => {}).then(() => flow.step('b', () => {}));
  const { app, id } = await tried((flow) => Promise.all([listen(flow), work(flow)]));
  for (const n of [1, 2]) await app.send(id, 'item', n).then(() => app.drain());
  expect((await app.result(id))[0]).toEqual([1, 2]);
});

describe('this.race', () => {
  it('gives the same winner in every replay, and leaves the messages of the losers', async () => {
    const winners = [];
    const run = async (flow) => {
      winners.push(
        await flow.race({ yes: flow.receive('yes'), no: flow.receive('no'), late: flow.sleep('late', '1h') }),
      );
      await flow.sleep('pause', '2h');
      return flow.receive('yes');
    };
    const { app, id } = await tried(run);
    await app.send(id, 'no', 1);
    await app.advance('1s');
    await app.send(id, 'yes', 2);
    await app.advance('3h');
    expect([winners, await app.result(id)]).toEqual([Array(2).fill({ name: 'no', value: 1 }), 2]);
  });

  it('is won by the message that was sent first, also within one millisecond', async () => {
    const { app, id } = await tried((flow) =>
      flow.race({ approved: flow.receive('approved'), withdrawn: flow.receive('withdrawn') }),
    );
    for (const name of ['withdrawn', 'approved']) await app.send(id, name);
    await app.drain();
    expect((await app.result(id)).name).toBe('withdrawn');
  });

  it('aborts a losing step, and does not do it again', async () => {
    const reasons = [];
    const run = async (flow) => {
      const slow = flow.step('slow', ({ signal }) => aborted(signal).then(({ message }) => reasons.push(message)));
      const { name } = await flow.race({ slow, quick: flow.step('quick', () => setTimeout(5)) });
      return flow.sleep('pause', '1h').then(() => name);
    };
    const { app, id } = await tried(run);
    await app.advance('1h');
    expect([reasons, await app.result(id)]).toEqual([["The step 'slow' has lost its race."], 'quick']);
  });

  it('throws the error of its winner', async () => {
    const run = (flow) =>
      flow.race({ a: flow.step('a', () => Promise.reject(new Error('no'))), b: flow.sleep('b', '1h') });
    await expect(tried(run, { tries: 1 })).rejects.toThrow('no');
  });

  it.each([
    [(flow) => [flow.sleep('a', 1)], 'must name its members'],
    [() => ({}), 'must name its members'],
    [(flow) => ({ a: flow.sleep('a', 1).then(() => {}) }), 'must come straight from'],
    [() => ({ a: Promise.resolve() }), 'must come straight from'],
  ])('refuses %s', async (members, message) => {
    await expect(tried((flow) => flow.race(members(flow)), { tries: 1 })).rejects.toThrow(message);
  });
});

describe.each(BACKENDS)('the losers of this.race on $name', ({ fresh }) => {
  it('are completed and undone, or canceled, before the operation finishes', async () => {
    const [bank, charged, lost] = [payments(), gate(), gate()];
    const Child = define('child', { run: (task) => task.receive('never') });
    const charge = (context) => charged.open() ?? lost.opened.then(() => bank.charge(context));
    const run = async (flow) => {
      const { name } = await flow.race({
        charge: flow.step('charge', charge, { undo: bank.refund }),
        child: flow.call('child', Child, undefined, { id: 'child' }),
        withdrawn: flow.receive('withdrawn'),
      });
      lost.open();
      return name;
    };
    const app = await runningApp(fresh(), [Child, define('flow', { run })]);
    const { id } = await app.dispatch('flow');
    await Promise.all([charged.opened, reaches(app, 'child', 'waiting')]);
    await app.send(id, 'withdrawn');
    expect([await app.result(id), bank.log, (await app.get('child')).state]).toEqual([
      'withdrawn',
      ['charge', 'refund'],
      'canceled',
    ]);
  });
});

it('undoes a losing call whose child finishes all the same', async () => {
  const log = [];
  const Bid = define('bid', { run: ({ payload }) => payload });
  const bid = (flow, name) => flow.call(name, Bid, name, { undo: (result) => log.push(result) });
  const { app, id } = await tried((flow) => flow.race({ a: bid(flow, 'a'), b: bid(flow, 'b') }), {}, { others: [Bid] });
  const { name } = await app.result(id);
  expect((await app.counts({ parent: id })).finished - log.length).toBe(1);
  expect(log).not.toContain(name);
});
