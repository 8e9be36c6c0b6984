/** Rule 2: new work begins only when the replay has met the whole journal. */

import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { appOn, countsReach, define, payloads, reaches, runningApp } from '../../support/apps.ts';
import { BACKENDS } from '../../support/backends.ts';
import { payments, timelineOf, tried, triedToFail } from './support.ts';

/** A workflow whose code is `code.now`: names of steps, or functions. It then waits for the message `go`. */
function deployable(now, log = []) {
  const code = { now };
  const run = async (flow) => {
    for (const part of code.now) await (typeof part === 'string' ? flow.step(part, () => log.push(part)) : part(flow));
    await flow.receive('go');
    await flow.step('end', () => log.push('end'));
  };
  return { code, log, run };
}

describe.each([
  ['renames a step', ['reserve', 'pay'], /asks for the step 'pay' before it came to what is stored: the step 'charge'/],
  ['adds a step', ['reserve', 'fraud', 'charge'], /asks for the step 'fraud' before/],
  ['removes a step', ['charge'], /what is stored: the step 'reserve'/],
  ['adds a wait', [(flow) => flow.sleep('new', '1h'), 'reserve', 'charge'], /asks for the sleep 'new'/],
])('a deploy that %s', (_, changed, problem) => {
  async function diverged() {
    const { code, log, run } = deployable(['reserve', 'charge']);
    const kit = await tried(run, { tries: 1 });
    code.now = changed;
    await kit.app.send(kit.id, 'go');
    await kit.app.drain();
    return { ...kit, code, log };
  }

  it('does nothing new, spends no try, says why, and goes on with code that matches', async () => {
    const { app, code, log, record } = await diverged();
    await app.advance('10m');
    expect([log, await record()]).toMatchObject([
      ['reserve', 'charge'],
      { state: 'waiting', errors: [], divergedAt: expect.any(Date), reason: expect.stringMatching(problem) },
    ]);
    expect((await app.list({ diverged: true })).items).toHaveLength(1);
    code.now = ['reserve', 'charge'];
    await app.advance('5m');
    expect([log.slice(2), await record()]).toMatchObject([['end'], { state: 'finished', divergedAt: null }]);
    expect((await app.list({ diverged: true })).items).toEqual([]);
  });

  it('can be let proceed as it is', async () => {
    const { app, id, record } = await diverged();
    expect(await app.proceed(id)).toBe(true);
    await app.advance('1h');
    expect([(await record()).state, await app.proceed(id)]).toEqual(['finished', false]);
  });
});

it('does not let a run finish that returns before it has met its journal', async () => {
  const code = { isNew: false };
  const { app, id, record } = await tried(
    (flow) => code.isNew || flow.step('a', () => {}).then(() => flow.receive('go')),
  );
  code.isNew = true;
  await app.send(id, 'go');
  await app.drain();
  expect(await record()).toMatchObject({ state: 'waiting', reason: expect.stringContaining('run() returned before') });
});

it('lets steps side by side change their order', async () => {
  const all = (names) => (flow) => Promise.all(names.map((name) => flow.step(name, () => name)));
  const { code, run } = deployable([all(['a', 'b'])]);
  const { app, id, record } = await tried(run);
  code.now = [all(['b', 'a'])];
  await app.send(id, 'go');
  await app.drain();
  expect((await record()).state).toBe('finished');
});

describe('a refund', () => {
  it.each([
    ['an added step', (flow) => flow.step('fraud', () => ({ score: 1 })).then(({ score }) => score)],
    ['an added wait', (flow) => flow.sleep('new', '1h')],
  ])('waits behind %s, and is made at once when that is patched', async (_, added) => {
    const bank = payments();
    const { code, run } = deployable([bank.step]);
    const { app, id, record } = await tried(run);
    code.now = [added, bank.step];
    await app.cancel(id);
    await app.advance('1h');
    expect(await record()).toMatchObject({
      endingAs: 'canceled',
      undos: 1,
      reason: expect.stringContaining("the undo of 'charge'"),
    });
    code.now = [async (flow) => (await flow.patched('new')) && added(flow), bank.step];
    await app.advance('5m');
    expect([bank.held(), await record()]).toMatchObject([0, { state: 'canceled', undos: 0, reason: null }]);
  });

  it('that the code has lost is owed once a person lets it proceed, and can be made later', async () => {
    const bank = payments();
    const { code, run } = deployable([bank.step]);
    const { app, id, record } = await triedToFail(run);
    code.now = [];
    await app.cancel(id);
    await app.drain();
    await app.proceed(id);
    await app.drain();
    expect([await record(), await app.counts({ owing: true })]).toMatchObject([
      { state: 'canceled', undos: 1 },
      { canceled: 1 },
    ]);
    code.now = [bank.step];
    await app.undo(id);
    await app.drain();
    expect([bank.held(), await app.counts({ owing: true })]).toMatchObject([0, { canceled: 0 }]);
  });
});

describe('patched', () => {
  it('is false for those that were past it and true for the others, in every replay', async () => {
    const [code, log] = [{ isNew: false }, []];
    const run = async (flow) => {
      const step = (name) => flow.step(name, () => log.push(`${flow.id} ${name}`));
      await flow.receive('first');
      if (code.isNew && (await flow.patched('add'))) await step('added');
      if (!code.isNew || !(await flow.patched('remove'))) await step('removed');
      await flow.receive('second');
      await flow.sleep('pause', '1h');
      return [await flow.patched('add'), await flow.patched('remove')];
    };
    const app = createTestApp({ operations: [define('flow', { run })] });
    for (const id of ['past', 'before']) await app.dispatch('flow', undefined, { id });
    await app.send('past', 'first');
    await app.drain();
    code.isNew = true;
    await app.dispatch('flow', undefined, { id: 'new' });
    for (const id of ['before', 'new']) await app.send(id, 'first');
    for (const id of ['past', 'before', 'new']) await app.send(id, 'second');
    await app.advance('1h');
    expect(log.sort()).toEqual(['before added', 'new added', 'past removed']);
    expect(await Promise.all(['past', 'before', 'new'].map((id) => app.result(id)))).toEqual([
      [false, false],
      [true, true],
      [true, true],
    ]);
  });
});

describe('a call', () => {
  const Mail = define('mail');
  it.each([
    [
      'a list that has shrunk',
      (flow, users) => Promise.all(users.map((user, n) => flow.call(`mail ${n}`, Mail, user))),
      /another payload|what is stored/,
    ],
    [
      'a list that has shrunk, one by one',
      async (flow, users) => {
        for (const [n, user] of users.entries()) await flow.call(`mail ${n}`, Mail, user);
      },
      /'mail 0' has another payload/,
    ],
    [
      'other items',
      (flow, users) =>
        flow.callMany(
          'mails',
          Mail,
          users.map((payload) => ({ payload })),
        ),
      /'mails' has another payload/,
    ],
    [
      'another class',
      (flow, users) => flow.call('mail', users.length === 4 ? Mail : 'flow'),
      /is for flow, and the stored one is for mail/,
    ],
  ])('diverges with %s', async (_, call, problem) => {
    const run = (flow) => call(flow, ['a', 'b', 'c', 'd'].slice(Math.min(flow.attempt - 1, 1)));
    const { record } = await tried(run, {}, { others: [Mail] });
    expect(await record()).toMatchObject({ state: 'waiting', reason: expect.stringMatching(problem) });
  });

  it('matches whatever the order of the keys in its payload', async () => {
    const run = (flow) => flow.call('mail', Mail, flow.attempt === 1 ? { a: 1, b: 2 } : { b: 2, a: 1 });
    expect((await (await tried(run, {}, { others: [Mail] })).record()).state).toBe('finished');
  });
});

describe.each(BACKENDS)('on $name', ({ fresh }) => {
  it('an old worker leaves to a new one what the new code has begun', async () => {
    const [place, log] = [fresh(), []];
    const [older, newer] = [['charge'], ['check', 'charge']].map((names) =>
      appOn(place, [define('flow', { run: deployable(names, log).run })]),
    );
    const first = newer.worker();
    await Promise.all([older.operator().start(), first.start()]);
    const { id } = await newer.dispatch('flow');
    await reaches(newer, id, 'waiting');
    await first.stop();
    const old = older.worker();
    await Promise.all([old.start(), older.send(id, 'go')]);
    await reaches(older, id, { state: 'waiting', divergedAt: expect.any(Date) });
    expect(await older.doctor()).toContainEqual(expect.objectContaining({ check: 'diverged', level: 'problem' }));
    await newer.worker().start();
    await old.stop();
    expect([await reaches(newer, id, 'finished'), log]).toMatchObject([{ errors: [] }, ['check', 'charge', 'end']]);
  });

  it('doctor names what a deploy would break, and does and writes nothing', async () => {
    const [place, bank] = [fresh(), payments()];
    const { code, log, run } = deployable(['reserve', bank.step]);
    const app = appOn(place, [define('flow', { run })]);
    const worker = app.worker();
    await Promise.all([app.operator().start(), worker.start()]);
    const records = await app.scheduleMany('flow', payloads(5));
    await countsReach(app, { waiting: 5 });
    await worker.stop();
    const [before, done] = [await app.list({}), [...log, ...bank.log]];
    const check = async () => (await app.doctor({ replay: true })).filter((found) => found.check === 'replay');

    expect(await check()).toMatchObject([{ level: 'ok', message: expect.stringContaining('All 5') }]);
    code.now = ['reserve', (flow) => bank.step(flow, 'pay')];
    const findings = await check();
    expect(findings).toMatchObject([
      { level: 'problem', message: expect.stringContaining("5 operations of flow would diverge at the step 'charge'") },
      { level: 'problem', message: expect.stringContaining("5 operations of flow would lose the undo of 'charge'") },
    ]);
    expect(records.filter(({ id }) => findings[0].message.includes(id))).toHaveLength(3);
    code.now = ['reserve', (flow) => flow.step('charge', bank.charge)];
    expect(await check()).toMatchObject([{ message: expect.stringContaining('would lose the undo') }]);
    code.now = [
      async (flow) => (await flow.patched('new')) && flow.step('new', () => log.push('new')),
      'reserve',
      bank.step,
    ];
    expect(await check()).toMatchObject([{ level: 'ok' }]);
    code.now = [(flow) => flow.app.dispatch('flow')];
    expect(await check()).toContainEqual(
      expect.objectContaining({ message: expect.stringContaining('writes nothing') }),
    );
    expect([await app.list({}), [...log, ...bank.log]]).toEqual([before, done]);
  });

  it('a rewind undoes from its step on, stops the children, and does all that anew', async () => {
    const [bank, log] = [payments(), []];
    const Child = define('child', { run: (task) => task.receive('go') });
    const run = async (flow) => {
      await flow.step('reserve', () => log.push('reserve'), { undo: () => log.push('release') });
      await bank.step(flow);
      const note = await flow.receive('note');
      void flow.call('child', Child);
      return flow.step('tell', () => log.push(note));
    };
    const app = await runningApp(fresh(), [Child, define('flow', { run })]);
    const { id } = await app.dispatch('flow');
    expect(await app.retry(id, { from: 'charge' })).toBe(false);
    await app.send(id, 'note', 'hello');
    await app.result(id);
    await expect(app.retry(id, { from: 'chrage' })).rejects.toThrow("It has 'reserve', 'charge', 'note'");
    expect(await app.retry(id, { from: 'charge' })).toBe(true);
    await app.result(id);
    expect([log, bank.log]).toEqual([
      ['reserve', 'hello', 'hello'],
      ['charge', 'refund', 'charge'],
    ]);
    await expect.poll(() => app.counts({ parent: id })).toMatchObject({ canceled: 1, waiting: 1 });
    expect(await timelineOf(app, id)).toContain('rewind charge done');
  });
});

it('rewinds an operation that has diverged to the step that was renamed', async () => {
  const { code, log, run } = deployable(['reserve', 'label']);
  const { app, id, record } = await tried(run);
  code.now = ['reserve', 'print'];
  await app.send(id, 'go');
  await app.drain();
  expect(await app.retry(id, { from: 'label' })).toBe(true);
  await app.drain();
  expect([log, await record()]).toMatchObject([
    ['reserve', 'label', 'print', 'end'],
    { state: 'finished', divergedAt: null },
  ]);
});

it('resumes the parent of a child that is rewound while the parent awaits it', async () => {
  const { code, run } = deployable(['label']);
  const Child = define('child', { run });
  const { app, record } = await tried(
    (flow) => flow.call('child', Child, undefined, { id: 'child' }),
    {},
    { others: [Child] },
  );
  code.now = ['print'];
  await app.send('child', 'go');
  await app.drain();
  await app.retry('child', { from: 'label' });
  await app.drain();
  expect((await record()).state).toBe('finished');
});
