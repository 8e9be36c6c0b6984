import { setTimeout } from 'node:timers/promises';
import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { appOn, define, gate, reaches, runningApp } from '../../support/apps.ts';
import { BACKENDS } from '../../support/backends.ts';
import { timelineOf, tried } from './support.ts';

describe.each(BACKENDS)('a sleep on $name', ({ fresh }) => {
  it('holds no slot, costs no try, outlasts the timeout, and goes on in another process', async () => {
    const [place, done] = [fresh(), []];
    const run = async (flow) => {
      const start = await flow.step('start', () => done.push('start') && flow.now());
      await flow.sleep('pause', 700);
      return flow.now() - start;
    };
    const classes = [define('flow', { run, tries: 1, timeout: 500 }), define('other')];
    const first = await runningApp(place, classes, {}, { concurrency: 1 });
    const { id } = await first.dispatch('flow');
    const { reason, shouldRunAt } = await reaches(first, id, 'waiting');
    expect(reason).toBe(`Waiting for its sleep 'pause' to end at ${shouldRunAt.toISOString()}.`);
    await first.result(await first.dispatch('other'));
    await first.close();

    const second = await runningApp(place, classes);
    expect(await second.result(id)).toBeGreaterThanOrEqual(700);
    expect([done, (await second.get(id)).errors]).toEqual([['start'], []]);
  });

  it('is left to the workers by dispatchNow, as a postponement is', async () => {
    const place = fresh();
    const Flow = define('flow', { run: (flow) => flow.sleep('pause', 300).then(() => 'awake') });
    const error = await appOn(place, [Flow])
      .dispatchNow(Flow)
      .catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'OPERATION_POSTPONED', message: expect.stringContaining("its sleep 'pause'") });
    expect(await (await runningApp(place, [Flow])).result(error.id)).toBe('awake');
  });

  it('ends within the run while a step beside it is still under way', async () => {
    const woke = gate();
    const run = (flow) => Promise.all([flow.step('long', () => woke.opened), flow.sleep('short', 50).then(woke.open)]);
    const app = await runningApp(fresh(), [define('flow', { run })]);
    const { id } = await app.dispatch('flow');
    expect(await reaches(app, id, 'finished')).toMatchObject({ attempts: 1 });
  });

  it('does not lose a branch that awaited something outside a step', async () => {
    const ask = async (flow) => {
      await setTimeout(120);
      await flow.step('ask', () => flow.app.send(flow.id, 'answer', 42));
    };
    const run = async (flow) => (await Promise.all([flow.receive('answer'), ask(flow)]))[0];
    const app = await runningApp(fresh(), [define('flow', { run })]);
    expect(await app.result(await app.dispatch('flow'))).toBe(42);
  });
});

it('fixes the end of a sleep once, whatever a later attempt asks for', async () => {
  const { app, record } = await tried((flow) => flow.sleep('pause', `${flow.attempt}h`));
  await app.advance('30m');
  await app.reschedule((await record()).id, 'now');
  await app.advance('29m');
  expect(await record()).toMatchObject({ state: 'waiting', attempts: 2 });
  await app.advance('1m');
  expect(await record()).toMatchObject({ state: 'finished', attempts: 3 });
});

it('takes a time, and is not suspended for one that has passed', async () => {
  const { record } = await tried((flow) => flow.sleep('past', new Date(5)));
  expect(await record()).toMatchObject({ state: 'finished', attempts: 1 });
});

it('runs no catch or finally around a wait, and tells middleware of a postponement', async () => {
  const seen = [];
  const run = async (flow) => {
    try {
      await flow.sleep('pause', '1h');
    } catch {
      seen.push('catch');
    } finally {
      seen.push('finally');
    }
  };
  const middleware = [(context, next) => next().catch(() => seen.push(context.verdict))];
  const { app, record } = await tried(run, {}, { middleware });
  expect([seen, (await record()).state]).toEqual([['postponed'], 'waiting']);
  await app.advance('1h');
  expect([seen, await record()]).toMatchObject([['postponed', 'finally'], { state: 'finished', attempts: 2 }]);
});

it('stores the steps beside a wait, and those that follow them, before it suspends', async () => {
  const chain = (flow) => flow.step('first', () => setTimeout(80, 1)).then(() => flow.step('second', () => 2));
  const { record } = await tried((flow) => Promise.all([flow.sleep('pause', '1h'), chain(flow)]));
  expect(await record()).toMatchObject({ state: 'waiting', steps: 2, attempts: 1 });
});

it('suspends for a wait that was begun early only once that is awaited', async () => {
  const run = async (flow) => {
    const answer = flow.receive('answer');
    await setTimeout(80);
    await flow.step('ask', () => {});
    return answer;
  };
  expect(await (await tried(run)).record()).toMatchObject({ state: 'waiting', steps: 1, attempts: 1 });
});

it('names each of several waits in the reason, and goes on with the first to end', async () => {
  const woke = new Set();
  const sleep = (flow, hours) => flow.sleep(`${hours}h`, `${hours}h`).then(() => woke.add(hours));
  const { app, record } = await tried((flow) => Promise.all([5, 1, 3, 4].map((hours) => sleep(flow, hours))));
  expect((await record()).reason).toMatch(/^Waiting for its sleep '5h'.*, and for its sleep '1h'.*, and for 1 more\.$/);
  await app.advance('3h');
  expect([...woke]).toEqual([1, 3]);
  await app.advance('2h');
  expect((await record()).state).toBe('finished');
});

it('gives a race the same winner in every replay', async () => {
  const winners = [];
  const run = async (flow) => {
    winners.push(await Promise.race([flow.sleep('late', '1h').then(() => 'late'), flow.receive('paid')]));
    await flow.sleep('pause', '2h');
  };
  const { app, id } = await tried(run);
  await app.send(id, 'paid', 'paid');
  await app.advance('3h');
  expect(winners).toEqual(['paid', 'paid']);
});

it.each([
  ['as it is', (wait) => wait],
  ['with a then', (wait) => wait.then((value) => value)],
])('keeps a message from a receive that lost a race, %s', async (_, wrap) => {
  const run = async (flow) => {
    await Promise.race([wrap(flow.receive('ok')), flow.sleep('patience', '1h')]);
    await flow.sleep('pause', '1h');
    return flow.receive('ok', { timeout: 0 });
  };
  const { app, id, record } = await tried(run);
  await app.advance('90m');
  await app.send(id, 'ok', 'seen');
  await app.advance('30m');
  expect(await record()).toMatchObject({ result: 'seen', attempts: 3 });
});

it('lets a wait that lost a race be awaited again, and keeps races side by side apart', async () => {
  const race = async (flow, n) => {
    const answer = flow.receive(`answer ${n}`);
    await Promise.race([answer, flow.sleep(`patience ${n}`, `${n}h`)]);
    return answer;
  };
  const { app, id } = await tried((flow) => Promise.all([1, 2].map((n) => race(flow, n))));
  await app.advance('90m');
  for (const n of [2, 1]) await app.send(id, `answer ${n}`, n);
  await app.drain();
  expect(await app.result(id)).toEqual([1, 2]);
});

describe('a step that threw', () => {
  class Declined extends Error {
    status = 402;
  }

  /** Pays by card, or else by wallet, and then calls `next`. */
  function paying(log, options, next) {
    const card = () => (log.push('card') === 1 ? Promise.reject(new Declined()) : 'card');
    return async (flow) => {
      await flow.step('card', card, options).catch((error) => {
        if (!(error instanceof Declined && error.status === 402)) throw error;
        return flow.step('wallet', () => log.push('wallet'));
      });
      return next(flow);
    };
  }

  it('is not done again by the retry of a later step, and has its class and fields', async () => {
    const log = [];
    const mail = (flow) => flow.step('mail', () => flow.attempt === 1 && Promise.reject(new Error('503')));
    const { record } = await tried(paying(log, { errors: [Declined] }, mail), { backoff: 0 });
    expect([log, (await record()).state]).toEqual([['card', 'wallet'], 'finished']);
  });

  it.each([
    ['a cause', new Error('no', { cause: new Declined() }), ({ cause }) => cause instanceof Declined && cause.status],
    ['members', new AggregateError([new Declined()]), ({ errors }) => errors[0].status],
    [
      'a response',
      Object.assign(new Error(), { response: new Response('', { status: 402 }) }),
      (e) => e.response.status,
    ],
    ['a text', '402', (text) => JSON.parse(text)],
  ])('keeps %s for the replay', async (_, thrown, read) => {
    const run = async (flow) => {
      const status = await flow.step('card', () => Promise.reject(thrown), { errors: [Declined] }).catch(read);
      return flow.sleep('pause', '1h').then(() => status);
    };
    const { app, id } = await tried(run);
    await app.advance('1h');
    expect(await app.result(id)).toBe(402);
  });

  it('stands after a retry by hand, although an earlier step was undone', async () => {
    const log = [];
    const end = (flow) => flow.sleep('pause', '1h').then(() => flow.attempt === 2 && flow.fail());
    const pay = paying(log, { errors: [Declined] }, end);
    const { app, id, record } = await tried((flow) =>
      flow.step('account', () => {}, { undo() {} }).then(() => pay(flow)),
    );
    app.expectFailure();
    await app.advance('1h');
    await app.retry(id);
    await app.drain();
    expect([log, (await record()).state]).toEqual([['card', 'wallet'], 'finished']);
  });

  it('is done again only after the undo of what took its place', async () => {
    const log = [];
    const invoice = async (flow, cause) => {
      await flow.step('invoice', () => log.push('invoice'), { undo: () => log.push('void') });
      await flow.sleep('pause', '1h');
      throw new Error('unpaid', { cause });
    };
    const card = () => log.push('card') === 1 && Promise.reject(new Error('declined'));
    const { app, id } = await tried((flow) => flow.step('card', card).catch((error) => invoice(flow, error)));
    app.expectFailure();
    await app.advance('1h');
    await app.retry(id);
    await app.drain();
    expect(log).toEqual(['card', 'invoice', 'void', 'card']);
  });

  it('throws the same after a wait, if run() caught that and went on', async () => {
    const tries = [];
    const pay = () => Promise.reject(Object.assign(new Error('no'), { code: `declined ${tries.push('card')}` }));
    const run = async (flow) => {
      const way = await flow.step('card', pay).catch(({ code }) => flow.step('invoice', () => code));
      await flow.sleep('pause', '1h');
      return way;
    };
    const { app, id, record } = await tried(run);
    await app.advance('1h');
    expect([tries, (await record()).result]).toEqual([['card'], 'declined 1']);
    expect(await timelineOf(app, id)).toEqual(['step card threw', 'step invoice done', 'sleep pause done']);
  });

  it('can be tried again under its name, with a sleep in between', async () => {
    let calls = 0;
    const run = async (flow) => {
      for (let round = 1; ; round++) {
        try {
          return await flow.step('poll', () => (++calls < 3 ? Promise.reject(new Error('not yet')) : round));
        } catch {
          await flow.sleep(`pause ${round}`, '1h');
        }
      }
    };
    const { app, record } = await tried(run);
    await app.advance('2h');
    expect([calls, (await record()).result]).toEqual([3, 3]);
  });
});

it('replays a long journal, with long results, and does each step once', async () => {
  let done = 0;
  const run = async (flow) => {
    let length = 0;
    for (let n = 0; n < 40; n++) {
      length += (await flow.step(`step ${n}`, () => 'x'.repeat(++done * 10))).length;
      await flow.sleep(`sleep ${n}`, '1m');
    }
    return length;
  };
  const { app, id, record } = await tried(run);
  await app.advance('1h');
  expect(await record()).toMatchObject({ result: 8200, steps: 40, attempts: 41 });
  expect(await app.steps(id, { offset: 38, limit: 1 })).toEqual([{ name: 'step 38', result: 'x'.repeat(390) }]);
});

it('is held, released and canceled while it is suspended', async () => {
  const { app, id, record } = await tried((flow) => flow.sleep('pause', '1h'));
  expect(await app.queues.peek('default')).toEqual([]);
  await app.hold(id);
  await app.advance('10m');
  await app.unhold(id);
  await app.drain();
  expect((await record()).state).toBe('waiting');
  await app.cancel(id);
  await app.advance('1h');
  expect([await record(), await timelineOf(app, id)]).toMatchObject([
    { state: 'canceled', attempts: 2 },
    ['sleep pause abandoned'],
  ]);
});

it('gives up its permit under a limit while it waits', async () => {
  const Flow = define('flow', { run: (flow) => flow.sleep('pause', '1h'), limit: { concurrency: 1 } });
  const app = createTestApp({ operations: [Flow] });
  await app.scheduleMany(Flow, [{}, {}, {}]);
  await app.advance('1h');
  expect(await app.counts()).toMatchObject({ finished: 3 });
});

it.each([
  ['a sleep within a step', (flow) => flow.step('a', () => flow.sleep('b', '1h')), /sleep\(\) is called within a step/],
  [
    'a wait late within a step',
    (flow) =>
      flow.step('a', async () => {
        await setTimeout(1);
        await flow.receive('b');
      }),
    /receive\(\) is called within a step/,
  ],
  ['a name that is used twice', (flow) => flow.sleep('a', 0).then(() => flow.sleep('a', 0)), /another sleep has it/],
  ['a duration with no unit', (flow) => flow.sleep('a', '30'), /The time of the sleep 'a' is '30'/],
  ['a missing name', (flow) => flow.sleep('1h'), /The time of the sleep '1h' is undefined/],
])('fails on %s', async (_, run, message) => {
  await expect(tried(run, { tries: 1 })).rejects.toThrow(message);
});
