import { describe, expect, it } from 'vitest';
import { appOn, countsReach, define, gate, payloads, runningApp } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';

const [A, B] = [define('a'), define('b')];

async function listAll(app, filter) {
  const items = [];
  let cursor;
  do {
    const page = await app.list({ ...filter, cursor });
    items.push(...page.items);
    cursor = page.cursor;
  } while (cursor);
  return items;
}

describe.each(BACKENDS)('reading on $name', (backend) => {
  it('lists and counts by state, class, queue and tag', async () => {
    const app = appOn(backend.fresh(), [A, B]);
    await app.scheduleMany(
      A,
      payloads(400).map(({ payload }) => ({ payload, tags: payload % 100 ? [] : ['round'] })),
    );
    await app.operator().queue();
    const later = await app.scheduleMany(
      B,
      payloads(30).map(({ payload }) => ({ payload, at: `${30 - payload}h`, queue: `q${payload % 2}` })),
    );
    await app.cancel(later[0].id);
    const listed = async (filter) => (await listAll(app, { limit: 7, ...filter })).map((record) => record.payload);

    expect(await listed({ state: 'queued' })).toEqual(payloads(400).map((item) => item.payload));
    expect(await listed({ state: ' Scheduled' })).toEqual(payloads(29).map((item) => 29 - item.payload));
    expect(await listed({ tag: 'round' })).toEqual([0, 100, 200, 300]);
    expect(await listed({ name: B, queue: 'q0', state: ['cancelled', 'scheduled'] })).toHaveLength(15);
    expect(await listed({})).toHaveLength(430);
    expect((await app.list({ name: 'b', limit: 30 })).cursor).toBeNull();

    expect(await app.counts()).toMatchObject({
      scheduled: 29,
      queued: 400,
      running: 0,
      finished: 0,
      failed: 0,
      canceled: 1,
    });
    expect(await app.counts({ name: 'b', queue: 'q1' })).toMatchObject({ scheduled: 15, queued: 0, canceled: 0 });
    expect(await app.counts({ tag: 'round' })).toMatchObject({ queued: 4, scheduled: 0 });
    await expect(app.list({ cursor: 'junk' })).rejects.toThrow('cursor');
    await expect(app.list({ state: 'done' })).rejects.toThrow('finished');
  });

  it('reads on until its page is full for a filter that has no index', async () => {
    const app = appOn(backend.fresh(), [A]);
    await app.scheduleMany(A, [{ payload: { rare: 'first' } }, ...payloads(11_000), { payload: { rare: 'last' } }]);
    expect(await app.list({ where: { rare: 'last' } })).toMatchObject({
      items: [{ payload: { rare: 'last' } }],
      cursor: null,
    });
    const { items, cursor } = await app.list({ where: { rare: 'first' }, limit: 1 });
    expect([items.length, await app.list({ where: { rare: 'first' }, cursor })]).toEqual([
      1,
      { items: [], cursor: null },
    ]);
  });

  it('finds a rare tag or key at once, in every state and in the order of a plain list', async () => {
    const Task = define('task', { tries: 1, run: (op) => op.payload === 'bad' && op.fail() });
    const app = appOn(backend.fresh(), [Task]);
    const some = (payload, options = {}) => [1, 2, 3].map(() => ({ payload, tags: ['other', 'rare'], ...options }));
    const later = payloads(11_000).map((item) => ({ ...item, at: '1h', tags: ['rarer'] }));
    await app.scheduleMany(Task, [...later, ...some('good'), ...some('bad'), ...some('queued', { queue: 'unserved' })]);
    const [held, canceled] = await app.scheduleMany(Task, some('late', { at: '2h' }));
    const keyed = await app.schedule(Task, '3h', 'keyed', { key: 'k'.repeat(500), after: held, tags: ['rare'] });
    await Promise.all([app.hold(held.id), app.cancel(canceled.id), app.operator().queue()]);
    const worker = app.worker({ queues: ['default'], maxOperations: 6 });
    await worker.start().then(() => worker.done);

    const { items, cursor } = await app.list({ tag: 'rare' });
    const states = ['queued', 'queued', 'queued', 'scheduled', 'waiting', 'held', 'failed', 'failed', 'failed'];
    expect([items.map(({ state }) => state), cursor]).toEqual([
      [...states, 'finished', 'finished', 'finished', 'canceled'],
      null,
    ]);
    const failed = await app.list({ state: 'failed' });
    expect(items.filter(({ state }) => state === 'failed')).toEqual(failed.items);
    const paged = [];
    for (let page = { cursor: undefined }; page.cursor !== null; paged.push(...page.items))
      page = await app.list({ tag: 'rare', limit: 2, cursor: page.cursor });
    expect(paged).toEqual(items);
    expect((await app.list({ key: keyed.key })).items).toEqual([await app.get(keyed.id)]);
    expect(await app.counts({ tag: 'rare', from: 'in 90m' })).toMatchObject({
      scheduled: 1,
      held: 1,
      waiting: 1,
      queued: 0,
    });
    expect([
      await app.deleteMany({ tag: 'rare', state: 'failed' }),
      (await app.list({ tag: 'rare' })).items.length,
    ]).toEqual([3, 10]);
  });

  it('shows the live processes and what they run', async () => {
    const release = gate();
    const Task = define('task', { run: () => release.opened });
    const app = await runningApp(backend.fresh(), [Task], {}, { concurrency: 3 });
    const { id } = await app.dispatch(Task);
    await countsReach(app, { running: 1 });
    await expect
      .poll(() => app.status())
      .toMatchObject({
        queues: [{ name: 'default', workers: 1, counts: { running: 1 } }],
        operators: [{ pid: process.pid, cron: null }],
        workers: [{ pid: process.pid, queues: ['default'], concurrency: 3, running: [id] }],
        lastPassAt: expect.any(Date),
      });
    release.open();
  });
});
