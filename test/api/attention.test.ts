import { createMonitor } from 'operant/monitor';
import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { clientOf } from '../dashboard/requests.ts';
import { aborted, appOn, countsReach, define, defineBatch, payloads, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';
import { deployment } from '../support/processes.ts';

const Task = define('task');
const kindsOf = async (app) => (await app.attention()).map(({ kind }) => kind);
const hoursAgo = (hours) => new Date(Date.now() - hours * 3_600_000);
const failing = () => Promise.reject(new Error('down'));

/** Waits for the one item of a kind, and checks that its filter selects its count, and that the overview, doctor and the metrics have it. */
async function itemOf(app, kind) {
  await expect.poll(async () => (await kindsOf(app)).filter((own) => own === kind)).toHaveLength(1);
  const item = (await app.attention()).find((own) => own.kind === kind);
  expect(item).toMatchObject({ message: expect.any(String), remedy: expect.any(String), since: expect.any(Date) });
  const selected = Object.values(await app.counts(item.filter)).reduce((sum, count) => sum + count);
  expect(selected).toBe(item.count);
  const start = item.message.slice(0, 22);
  expect((await clientOf(app).get('')).text).toContain(start);
  expect(await app.doctor()).toContainEqual(expect.objectContaining({ kind, message: expect.stringContaining(start) }));
  expect(await createMonitor(app).metrics()).toContain(
    `operant_attention_operations{kind="${kind}",level="${item.level}"} ${item.count}\n`,
  );
  return item;
}

describe.each(BACKENDS)('what needs attention on $name', (backend) => {
  it('is nothing while work flows, waits for its time, or waits briefly under a limit', async () => {
    const Limited = define('limited', { limit: { rate: { max: 1, per: '1h' } } });
    const app = await runningApp(backend.fresh(), [Task, Limited, define('flow', { run: (op) => op.receive('go') })]);
    const later = await app.schedule(Task, '1h');
    await Promise.all([
      app.scheduleMany(Limited, payloads(40)),
      app.dispatch('flow'),
      app.schedule(Task, hoursAgo(3), 1, { after: later }),
    ]);
    await countsReach(app, { finished: 1, waiting: 41 });
    expect(await app.attention()).toEqual([]);
  });

  it('has a missing Operator and worker with nothing due, and after one pass by hand', async () => {
    const app = appOn(backend.fresh(), [Task]);
    expect(await kindsOf(app)).toEqual(['no-operator', 'no-worker']);
    await app.operator().queue();
    await app.dispatch(Task);
    expect((await itemOf(app, 'no-operator')).message).toContain('is not being queued');
    await Promise.all([app.operator().start(), app.worker({ queues: ['other'] }).start()]);
    await countsReach(app, { queued: 1 });
    expect(await itemOf(app, 'no-worker')).toMatchObject({ subject: 'default', count: 1 });
    await app.claim({ queues: ['default'] });
    expect(await kindsOf(app)).toEqual([]);
  });

  it('has late work, before the Operator, before the workers and behind a limit, whatever its number', async () => {
    const Limited = define('limited', { queue: 'sync', limit: { by: () => 'acme', rate: { max: 1, per: '1d' } } });
    const app = appOn(backend.fresh(), [Task, Limited]);
    const at = hoursAgo(3);
    await app.scheduleMany(Task, [{ at }, { at }, {}]);
    expect(await itemOf(app, 'late')).toMatchObject({ subject: 'scheduled', count: 2, since: at });
    await app.operator().start();
    await countsReach(app, { queued: 3 });
    expect(await itemOf(app, 'late')).toMatchObject({ subject: 'queued default', count: 2, since: at });
    await app.worker().start();
    await app.scheduleMany(Limited, Array(24).fill({ at }));
    await countsReach(app, { finished: 4, waiting: 23 });
    expect(await itemOf(app, 'late')).toMatchObject({
      count: 23,
      since: at,
      message: expect.stringMatching(/by 3h.*acme.*limit/),
    });
    expect(await createMonitor(app).metrics()).toMatch(/operant_oldest_due_seconds\{queue="sync"\} 108\d\d/);
  });

  it('has retrying, failed and held work, a paused queue and a blocked group, each until it is mended', async () => {
    const Hook = define('hook', {
      tries: 1,
      limit: { by: (tenant) => tenant, ordered: true, blockOnFailure: true },
      run: failing,
    });
    const app = await runningApp(backend.fresh(), [Task, Hook, define('flaky', { backoff: '1h', run: failing })]);
    await Promise.all([app.scheduleMany('flaky', payloads(230)), app.dispatch(Hook, 'acme'), app.queues.pause('bulk')]);
    await Promise.all([app.dispatch(Task, 1, { queue: 'bulk' }), app.hold((await app.schedule(Task, '1h')).id)]);
    await expect.poll(() => app.counts({ retrying: true })).toMatchObject({ scheduled: 230 });
    await countsReach(app, { failed: 1, queued: 1 });
    const expected = { 'blocked-group': 1, 'paused-queue': 1, retrying: 230, failed: 1, held: 1 };
    expect(await kindsOf(app)).toEqual(Object.keys(expected));
    for (const [kind, count] of Object.entries(expected)) expect((await itemOf(app, kind)).count).toBe(count);
    for (const { filter } of await app.attention()) await app.cancelMany(filter);
    await app.queues.resume('bulk');
    expect(await app.attention()).toEqual([]);
  });

  it('has an undo that is owed after a cancel, until it is done', async () => {
    let refund = failing;
    const run = (op) => op.step('charge', () => 1, { undo: () => refund() }).then(() => op.receive('go'));
    const app = await runningApp(backend.fresh(), [define('order', { backoff: 0, run })]);
    const { id } = await app.dispatch('order');
    await reaches(app, id, 'waiting');
    await app.cancel(id);
    await reaches(app, id, { state: 'canceled', undos: 1 });
    expect(await itemOf(app, 'owed-undo')).toMatchObject({ count: 1, level: 'critical' });
    refund = () => {};
    await app.undo(id);
    await reaches(app, id, { state: 'canceled', undos: 0 });
    expect(await app.attention()).toEqual([]);
  });

  it('has a workflow that has diverged, and a class that no Operator knows', async () => {
    let step = 'old';
    const place = backend.fresh();
    const app = await runningApp(place, [
      define('flow', { run: (op) => op.step(step, () => 1).then(() => op.receive('go')) }),
    ]);
    const { id } = await app.dispatch('flow');
    await reaches(app, id, 'waiting');
    step = 'new';
    await app.send(id, 'go');
    await reaches(app, id, { divergedAt: expect.any(Date), state: 'waiting' });
    expect((await itemOf(app, 'diverged')).since).toEqual((await app.get(id)).divergedAt);
    await appOn(place, [Task]).dispatch(Task);
    expect(await itemOf(app, 'unknown-class')).toMatchObject({ subject: 'task', count: 1 });
  });

  it('has a step that waits for its next try, since its first', async () => {
    const run = (op) =>
      op.step('charge', () => Promise.reject(new Error('PSP down')), { tries: 5, backoff: [300, '1h'] });
    const app = await runningApp(backend.fresh(), [define('order', { run })]);
    const { id } = await app.dispatch('order');
    const { startedAt } = await reaches(app, id, { state: 'waiting', reason: expect.stringContaining('try 2 of 5') });
    expect(Number((await itemOf(app, 'retrying')).since)).toBeLessThanOrEqual(Number(startedAt));
    expect((await app.list({ error: 'PSP' })).items).toMatchObject([{ id }]);
    const { get } = clientOf(app);
    expect((await get((await get('?view=failures')).linkTo(/PSP down/))).ids).toEqual([id]);
    await app.cancel(id);
    await expect.poll(() => app.attention()).toEqual([]);
  });

  it('has a full batch behind a limit and a postponed group, and no batch that is gathering', async () => {
    const batch = { size: 2, wait: '1d' };
    const app = await runningApp(backend.fresh(), [
      defineBatch('gathering', { batch, queue: 'digests', run() {} }),
      defineBatch('limited', { batch, limit: { rate: { max: 1, per: '1d' } }, run() {} }),
      define('paused', { limit: { concurrency: 1 }, run: (op) => op.postpone({ for: '1h', group: true }) }),
    ]);
    for (const [name, count] of Object.entries({ gathering: 1, limited: 6, paused: 2 }))
      await app.scheduleMany(name, Array(count).fill({ at: hoursAgo(1) }));
    await expect
      .poll(() => app.attention())
      .toMatchObject([
        { subject: 'waiting default limited', count: 4 },
        { subject: 'waiting default paused', message: expect.stringContaining('postponed its whole group') },
      ]);
    expect(await app.queues.list({ pattern: 'digests' })).toMatchObject([{ oldestDueAge: null }]);
  });

  it('names the one queue whose workers lack a class', async () => {
    const place = backend.fresh();
    const app = await runningApp(place, [Task], {}, { queues: ['default'] });
    await appOn(place, [define('other')])
      .worker({ queues: ['eu'] })
      .start();
    await app.scheduleMany(Task, [{ queue: 'eu' }, { at: '7d' }]);
    expect(await itemOf(app, 'unknown-class')).toMatchObject({ count: 1, filter: { queue: 'eu' } });
  });

  it('is listed by operant status', async () => {
    const { app, cli } = deployment(backend.fresh());
    await app.schedule('task', hoursAgo(2));
    expect((await cli('status')).stdout).toMatch(
      /no-operator .*No Operator is running.*operant operator.*late .*late by 2h/s,
    );
    expect(JSON.parse((await cli('status', '--json')).stdout).attention.map(({ kind }) => kind)).toEqual(
      await kindsOf(app),
    );
  });

  it('says that all slots are in use only when they are', async () => {
    const Long = define('long', { run: (op) => aborted(op.signal) });
    const app = await runningApp(backend.fresh(), [Long], {}, { concurrency: 1 });
    await app.scheduleMany(Long, Array(2).fill({ at: hoursAgo(1) }));
    await countsReach(app, { running: 1, queued: 1 });
    expect((await itemOf(app, 'late')).message).toContain('All slots of its workers are in use.');
  });
});

it('names a slow class for as long as it is slow, also in a new app', async () => {
  const app = createTestApp({ operations: [Task] });
  const isSlowAfter = async (ms) => {
    await app.advance('2m');
    await app.scheduleMany(Task, payloads(10));
    await app.operator().queue();
    const claims = await app.claim({ count: 10, lease: '1m' });
    await app.advance(ms);
    await Promise.all(claims.map((claim) => claim.ack()));
    return (await kindsOf(app)).includes('slow-class');
  };
  expect(await isSlowAfter(20)).toBe(false);
  for (let minutes = 0; minutes < 60; minutes += 2) expect(await isSlowAfter(900)).toBe(true);
  await app.advance('2d');
  expect([await isSlowAfter(900), await isSlowAfter(20)]).toEqual([true, false]);
});
