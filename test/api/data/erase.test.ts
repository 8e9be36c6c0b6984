import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { inspectorOf } from '../../../packages/core/src/index.ts';
import {
  aborted,
  appOn,
  countsReach,
  define,
  defineBatch,
  gate,
  payloads,
  reaches,
  runningApp,
} from '../../support/apps.ts';
import { BACKENDS, SQLITE } from '../../support/backends.ts';
import { dumpOf } from '../../support/dumps.ts';
import { deployment } from '../../support/processes.ts';

const [ADA, BOB] = ['ada@example.com', 'bob@example.com'];
const long = (text) => text + ' '.repeat(3000);
const placesOf = (dump, text) => dump.match(new RegExp(`.{0,80}${text}.{0,40}`, 'g')) ?? [];

describe.each(BACKENDS)('erasing on $name', (backend) => {
  it('leaves no trace of a person in a dump, with no Operator to tidy up, and all of another', async () => {
    const place = backend.fresh();
    const Plain = define('plain', { run: ({ payload }) => long(payload.email) });
    const Failing = define('failing', {
      tries: 2,
      backoff: 0,
      run(op) {
        op.logger.info('Writing.', { to: op.payload.email });
        throw new Error(`${op.payload.email} bounced`);
      },
    });
    const Limited = define('limited', { limit: { by: ({ email }) => email, rate: { max: 1, per: '1d' } } });
    const Shared = define('shared', { limit: { name: 'api', by: ({ email }) => email, rate: { max: 1, per: '1d' } } });
    const Leaf = define('leaf', { run: ({ payload }) => long(payload) });
    const Branch = define('branch', { run: (op) => op.call('leaf', Leaf, op.payload) });
    const Flow = define('flow', {
      key: ({ email }) => email,
      async run(op) {
        const { email } = op.payload;
        for (let n = 0; n < 20; n++) await op.step(`step ${n}`, () => (n % 2 ? email : long(email)), { undo() {} });
        await op.callMany('parts', Branch, [{ payload: email }, { payload: email, at: '1d' }]);
      },
    });
    const Mailing = define('mailing', {
      run: async (op) =>
        (
          await op.callMany(
            'all',
            Plain,
            [ADA, BOB].map((email) => ({ payload: { email } })),
          )
        ).length,
    });
    const Other = define('other');
    const operations = [Plain, Failing, Limited, Shared, Leaf, Branch, Flow, Mailing, Other];
    const before = await runningApp(place, operations);
    const mailing = await before.dispatch(Mailing);
    for (const email of [ADA, BOB]) {
      const awaited = await before.dispatch(Plain, { email, padding: long('') }, { tags: [email] });
      await before.schedule(Other, '1d', 0, { after: awaited });
      await before.dispatch(Failing, { email });
      for (const Class of [Limited, Limited, Shared, Shared]) await before.dispatch(Class, { email });
      await before.setLimit(Limited, { group: email, concurrency: 5 });
      const flow = await before.dispatch(Flow, { email });
      for (let n = 0; n < 20; n++) await before.send(flow.id, 'note', n % 2 ? email : long(email), { id: email + n });
      await before.repeat(Plain, { key: email, cron: '0 0 1 1 *', payload: { email } });
      await before.schedule(Plain, '1d', { email }, { id: `later ${email}`, expires: '2d' });
    }
    await countsReach(before, { finished: 13, failed: 2, waiting: 6, scheduled: 6, queued: 0, running: 0 });
    await before.close();

    const app = appOn(place, operations);
    for (const email of [ADA, BOB]) await app.dispatch(Plain, { email }, { id: `queued ${email}` });
    await app.operator().queue();
    const selection = { key: 'of a bulk action', at: Date.now() + 3600_000, data: { search: { text: ADA } } };
    await inspectorOf(app).selections.write('selection', selection);
    const [counts, ofBob] = [await app.counts(), (await app.list({ where: { email: BOB } })).items];
    const filter = { where: { email: ADA } };

    const planned = await app.erase(filter, { dryRun: true });
    expect(await app.counts()).toEqual(counts);
    expect(placesOf(await dumpOf(place), ADA).length).toBeGreaterThan(50);
    expect(planned).toEqual({
      operations: 13,
      children: 3,
      states: { finished: 6, failed: 1, waiting: 3, scheduled: 2, queued: 1, running: 0, held: 0, canceled: 0 },
      classes: { plain: 4, failing: 1, limited: 2, shared: 2, flow: 1, branch: 2, leaf: 1 },
      schedules: 1,
      limitGroups: 2,
      groupsLeft: [],
      parents: [mailing.id],
    });
    expect(await app.erase(filter)).toEqual(planned);
    expect(placesOf(await dumpOf(place), ADA)).toEqual([]);
    expect(await app.erase(filter)).toMatchObject({ operations: 0, schedules: 0 });

    await app.operator().queue();
    expect((await app.list({ where: { email: BOB } })).items.map(({ id }) => id).sort()).toEqual(
      ofBob.map(({ id }) => id).sort(),
    );
    expect((await app.schedules()).items).toMatchObject([{ key: BOB }]);
    expect(await app.steps((await app.get(Flow, { key: BOB })).id)).toHaveLength(20);
    await app.worker().start();
    expect(await app.result(`queued ${BOB}`)).toBe(long(BOB));
  });

  it('leaves no copy with the other items of a batch, or with the ancestors of a failed child', async () => {
    const place = backend.fresh();
    const Batch = defineBatch('batch', {
      tries: 1,
      batch: { size: 2, wait: '1h' },
      run(items, op) {
        op.logger.info('Sending.', { to: items.map(({ payload }) => payload) });
        throw new Error(`${items[1].payload} bounced`);
      },
    });
    const Digest = defineBatch('digest', { batch: { size: 2, wait: '1h', by: (email) => email }, run() {} });
    const Leaf = define('leaf', { run: (op) => op.fail(`${ADA} bounced`) });
    const Middle = define('middle', { run: (op) => op.call('leaf', Leaf, 0, { tags: ['ada'] }) });
    const Top = define('top', { run: (op) => op.call('middle', Middle) });
    const app = await runningApp(place, [Batch, Digest, Leaf, Middle, Top]);
    const [bob] = await app.scheduleMany(Batch, [{ payload: BOB }, { payload: ADA, tags: ['ada'] }]);
    await Promise.all([app.dispatch(Top), app.dispatch(Digest, ADA, { tags: ['ada'] })]);
    await countsReach(app, { failed: 5, waiting: 1 });
    await app.close();

    const eraser = appOn(place, []);
    expect(await eraser.erase({ tag: 'ada' })).toMatchObject({ operations: 3 });
    expect(placesOf(await dumpOf(place), ADA)).toEqual([]);
    const blanked = [{ message: expect.stringContaining('was erased') }];
    expect(await eraser.get(bob.id)).toMatchObject({ payload: BOB, state: 'failed', errors: blanked, logs: blanked });
  });

  it('waits for a batch that is running with the item, and blanks what that then stores', async () => {
    const place = backend.fresh();
    const [started, mayEnd] = [gate(), gate()];
    const Batch = defineBatch('batch', {
      tries: 1,
      batch: { size: 2, wait: '1h' },
      async run(items) {
        started.open();
        await mayEnd.opened;
        throw new Error(`${items[1].payload} bounced`);
      },
    });
    const app = await runningApp(place, [Batch]);
    const [bob, ada] = await app.scheduleMany(Batch, [{ payload: BOB }, { payload: ADA, tags: ['ada'] }]);
    await started.opened;
    const erasing = app.erase({ tag: 'ada' });
    await expect.poll(() => app.get(ada.id)).toBeUndefined();
    mayEnd.open();
    await erasing;
    expect(await app.get(bob.id)).toMatchObject({ state: 'failed' });
    expect(placesOf(await dumpOf(place), ADA)).toEqual([]);
  });

  it('aborts a run, stores nothing more of it, and lets its ordered group go on', async () => {
    const place = backend.fresh();
    const [started, ended] = [gate(), gate()];
    const Task = define('task', {
      limit: { ordered: true },
      async run(op) {
        if (op.payload.email === BOB) return 'done';
        started.open();
        await aborted(op.signal);
        op.logger.info(ADA);
        await op.app.dispatch(Task, op.payload).catch(ended.open);
        return ADA;
      },
    });
    const app = await runningApp(place, [Task]);
    const [, next] = await app.scheduleMany(Task, [{ payload: { email: ADA } }, { payload: { email: BOB } }]);
    await started.opened;
    expect(await appOn(place, []).erase({ where: { email: ADA } })).toMatchObject({ states: { running: 1 } });
    await ended.opened;
    expect(await app.result(next)).toBe('done');
    expect(placesOf(await dumpOf(place), ADA)).toEqual([]);
  });

  it('misses none of a workflow that is at work, and runs none of its undos', async () => {
    const undone = [];
    const Child = define('child', { tries: 1000, backoff: 0, run: (op) => op.postpone(1) });
    const Parent = define('parent', {
      onFailure: () => undone.push('onFailure'),
      async run(op) {
        await op.step('begin', () => 1, { undo: () => undone.push('undo') });
        await op.callMany('all', Child, payloads(100));
      },
    });
    const Restless = define('restless', { run: (op) => op.postpone(1) });
    const app = await runningApp(backend.fresh(), [Parent, Child, Restless]);
    await app.dispatch(Parent, { user: 7 });
    await app.scheduleMany(Restless, Array(1200).fill({ payload: { user: 7 } }));
    await expect.poll(async () => (await app.list({ name: Child })).items.length).toBeGreaterThan(0);
    expect(await app.erase({ where: { user: 7 } })).toMatchObject({ operations: 1301, children: 100 });
    expect([Object.values(await app.counts()).some(Boolean), undone]).toEqual([false, []]);
  });
});

describe('erase', () => {
  it('spares the operation that calls it, and its ancestors', async () => {
    const Task = define('task');
    const Erase = define('erase', { run: (op) => op.app.erase({ where: op.payload }) });
    const Close = define('close', { run: (op) => op.call('erase', Erase, op.payload) });
    const app = createTestApp({ operations: [Task, Erase, Close] });
    await app.schedule(Task, '1d', { user: 7 });
    const close = await app.dispatch(Close, { user: 7 });
    await app.drain();
    expect(await app.result(close)).toMatchObject({ operations: 1, classes: { task: 1 } });
  });

  it.each([0, 20])("takes a child's outcome out of the journal of a parent with %i further steps", async (steps) => {
    const Child = define('child', { run: ({ payload }) => payload });
    const Parent = define('parent', {
      async run(op) {
        const outcomes = await op.callMany('all', Child, [{ payload: ADA, tags: ['ada'] }, { payload: BOB }]);
        for (let n = 0; n < steps; n++) await op.step(`step ${n}`, () => n);
        await op.receive('go');
        return outcomes.map(({ value, reason }) => value ?? reason.code);
      },
    });
    const app = createTestApp({ operations: [Child, Parent] });
    const parent = await app.dispatch(Parent);
    await app.drain();
    expect(await app.erase({ tag: 'ada' })).toMatchObject({ operations: 1, parents: [parent.id] });
    await app.send(parent.id, 'go');
    await app.drain();
    expect(await app.result(parent)).toEqual(['NOT_FOUND', BOB]);
  });

  it('treats an operation that awaited it by its key as a parent', async () => {
    const Task = define('task', { run: (op) => op.fail(`${ADA} bounced`) });
    const Caller = define('caller', { run: (op) => op.call('task', Task, 0, { key: 'shared' }) });
    const app = createTestApp({ operations: [Task, Caller] });
    app.expectFailure();
    await app.schedule(Task, '1h', 0, { key: 'shared', tags: ['ada'] });
    const { id } = await app.dispatch(Caller);
    await app.advance('1h');
    expect(JSON.stringify(await app.get(id))).toContain(ADA);
    expect(await app.erase({ tag: 'ada' })).toMatchObject({ operations: 1, parents: [id] });
    expect(JSON.stringify(await app.get(id))).not.toContain(ADA);
  });

  it('fails a dependant that still waited, and takes the ticks of a schedule by its key', async () => {
    const Task = define('task');
    const Nightly = define('nightly', { cron: '0 3 * * *' });
    const app = createTestApp({ operations: [Task, Nightly] });
    await app.repeat(Task, { key: 'ada', cron: '0 * * * *' });
    await app.repeat(Task, { key: 'bob', cron: '0 * * * *' });
    await app.advance('1h');
    const dependant = await app.dispatch(Task, 0, { after: await app.schedule(Task, '1d', 0, { key: 'ada' }) });
    expect(await app.erase({ key: 'ada', state: 'held' })).toMatchObject({ operations: 0, schedules: 0 });
    expect(await app.erase({ key: 'ada' })).toMatchObject({ operations: 2, schedules: 1 });
    await reaches(app, dependant.id, { state: 'failed', errors: [{ code: 'DEPENDENCY_FAILED' }] });
    expect(await app.erase({ name: Nightly })).toMatchObject({ schedules: 0 });
  });

  it("keeps a tenant's own numbers when a user of the same number is erased", async () => {
    const Task = define('task', { limit: { by: ({ tenant }) => tenant, concurrency: 1 } });
    const app = createTestApp({ operations: [Task] });
    await app.setLimit(Task, { group: 7, concurrency: 9 });
    await app.dispatch(Task, { tenant: 7, user: 7 });
    expect(await app.erase({ where: { user: 7 } })).toMatchObject({ operations: 1, limitGroups: 0, groupsLeft: ['7'] });
    expect(await app.erase({ group: 7 })).toMatchObject({ limitGroups: 1 });
    expect((await app.limitChanges().next()).done).toBe(true);
  });

  it.each([
    [{}],
    [{ where: { user: undefined } }],
    [{ tag: undefined }],
    [{ user: 7 }],
    [{ tag: 'a' }, { dryRun: 'yes' }],
  ])('refuses %j', (filter, options = undefined) =>
    expect(createTestApp({ operations: [] }).erase(filter, options)).rejects.toMatchObject({
      code: 'INVALID_ARGUMENT',
    }),
  );

  it('is a command, with a dry run', async () => {
    const { app, cli } = deployment(SQLITE.fresh());
    await app.scheduleMany(
      'task',
      [7, 7, 8].map((user) => ({ payload: { user } })),
    );
    for (const flags of [[], ['--tag', 'a', '--tag', 'b'], ['--where', 'user=7', '--where', 'user=8']])
      expect((await cli('erase', ...flags)).exitCode).toBe(2);
    expect((await cli('erase', '--where', 'user=7', '--dry-run')).stdout).toMatch(
      /^Would erase 2 operations and 0 schedules.\n.*2 scheduled\n.*2 task/,
    );
    expect(JSON.parse((await cli('erase', '--where', 'user=7', '--json')).stdout)).toMatchObject({ operations: 2 });
    expect(await app.counts()).toMatchObject({ scheduled: 1 });
  });
});
