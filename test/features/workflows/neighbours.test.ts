/** Workflows together with keys, order, schedules, dependencies and workers that stop. */

import { setTimeout } from 'node:timers/promises';
import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { appOn, countsReach, define, gate, reaches, runningApp } from '../../support/apps.ts';
import { BACKENDS, POSTGRES } from '../../support/backends.ts';
import { pgPool } from '../../support/clients.ts';

describe.each(BACKENDS)('on $name', ({ fresh }) => {
  it.each([
    ['keys', { key: (name) => name }, (flow) => flow.call('next', 'page', flow.payload === 'a' ? 'b' : 'a')],
    [
      'ordered groups',
      { limit: { by: (name) => name[0], ordered: true } },
      (flow) => flow.payload.length === 1 && flow.call('next', 'page', flow.payload === 'a' ? 'b+' : 'a+'),
    ],
  ])('calls that wait for each other through %s fail, and name the circle', async (_, options, run) => {
    const app = appOn(fresh(), [define('page', { run, ...options })]);
    const records = await app.scheduleMany('page', [{ payload: 'a' }, { payload: 'b' }]);
    await Promise.all([app.operator().start(), app.worker().start()]);
    await countsReach(app, { waiting: 0, scheduled: 0, queued: 0, running: 0 });
    const messages = (await app.list({ state: 'failed' })).items.map(({ errors }) => errors[0].message);
    const circle = messages.find((message) => message.includes('in a circle'));
    for (const { id } of records) expect(circle).toContain(id);
  });

  it('a worker that stops hands a run over at the end of a step', async () => {
    const [place, log, begun, stopping] = [fresh(), [], gate(), gate()];
    const run = async (flow) => {
      for (const n of [1, 2, 3])
        await flow.step(`${n}`, () => log.push([n, flow.attempt]) && (begun.open() ?? stopping.opened));
    };
    const app = appOn(place, [define('flow', { run, onInterrupt: 'fail', tries: 1 })]);
    const worker = app.worker();
    await Promise.all([app.operator().start(), worker.start()]);
    const { id } = await app.dispatch('flow');
    await begun.opened;
    await Promise.all([worker.stop({ grace: '20s' }), setTimeout(100).then(stopping.open)]);
    await app.worker().start();
    expect([await reaches(app, id, 'finished'), log]).toMatchObject([
      { errors: [] },
      [
        [1, 1],
        [2, 2],
        [3, 2],
      ],
    ]);
  });

  it('onFailure is called once for a failed dependency, although the Operator has code without it', async () => {
    const [place, calls] = [fresh(), []];
    const First = define('first', { run: (task) => task.fail() });
    const older = appOn(place, [First, define('second')]);
    const first = await older.schedule(First, 'in 1h');
    const second = await older.dispatch('second', undefined, { after: first });
    await older.operator().start();
    const newer = appOn(place, [First, define('second', { onFailure: (task) => calls.push(task.id) })]);
    await newer.worker().start();
    const third = await newer.dispatch('second', undefined, { after: first });
    await newer.reschedule(first.id, 'now');
    await countsReach(newer, { failed: 3 });
    expect(calls.sort()).toEqual([second.id, third.id].sort());
  });
});

it.each([
  ['awaits a child', (flow) => flow.call('child', 'child')],
  ['sleeps', (flow) => flow.sleep('pause', '210s')],
])('runs one tick at a time of a schedule whose run %s', async (_, wait) => {
  const log = [];
  const run = async (flow) => {
    await flow.step('begin', () => log.push('begin'));
    await wait(flow);
    await flow.step('end', () => log.push('end'));
  };
  const Child = define('child', { run: (task) => task.sleep('pause', '210s') });
  const app = createTestApp({
    operations: [Child, define('report', { run, cron: '* * * * *' })],
    now: '2030-01-01T00:00:30Z',
  });
  await app.advance('8m');
  expect(log).toEqual(['begin', 'end', 'begin', 'end', 'begin']);
});

describe('an operation of an ordered group that has begun ends first', () => {
  const ordered = (log) => {
    const run = async (flow) => {
      if (flow.payload === 'fails' && flow.attempt === 1) flow.fail();
      await flow.step('begin', () => log.push(`begin ${flow.payload}`));
      if (flow.payload === 'waits') await flow.receive('go');
      log.push(`end ${flow.payload}`);
    };
    return define('event', { run, limit: { ordered: true } });
  };

  it('if an earlier one is retried', async () => {
    const log = [];
    const app = createTestApp({ operations: [ordered(log)] });
    app.expectFailure();
    const [first, second] = await app.scheduleMany(
      'event',
      ['fails', 'waits', 'last'].map((payload) => ({ payload })),
    );
    await app.drain();
    await app.retry(first.id);
    await app.advance('1m');
    await app.send(second.id, 'go');
    await app.advance('1m');
    expect(log).toEqual(['waits', 'fails', 'last'].flatMap((name) => [`begin ${name}`, `end ${name}`]));
  });

  it('if an earlier transaction commits', async () => {
    const [place, log] = [POSTGRES.fresh(), []];
    const app = await runningApp(place, [ordered(log)]);
    const tx = await pgPool(place.store).connect();
    await tx.query('BEGIN');
    const early = await app.dispatch('event', 'early', { tx });
    const { id } = await app.dispatch('event', 'waits');
    await reaches(app, id, { state: 'waiting', steps: 1 });
    await tx.query('COMMIT').finally(() => tx.release());
    await reaches(app, early.id, 'waiting');
    await app.send(id, 'go');
    await countsReach(app, { finished: 2 });
    expect(log).toEqual(['begin waits', 'end waits', 'begin early', 'end early']);
  });
});
