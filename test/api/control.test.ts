import { describe, expect, it } from 'vitest';
import { appOn, countsReach, define, gate, payloads, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';

const Task = define('task', { tries: 1, run: (op) => op.attempt === 1 && op.payload?.fails && op.fail() });
const listed = async (app, filter) => (await app.list(filter)).items.map((record) => record.payload);

describe.each(BACKENDS)('control on $name', (backend) => {
  it('lists by time and by payload fields', async () => {
    const app = appOn(backend.fresh(), [Task]);
    const at = (hour) => new Date(Date.UTC(2030, 0, 1, hour));
    const users = [1, 2, 3].map((userId) => ({
      userId,
      plan: { name: userId > 1 ? 'pro' : 'free', since: at(userId) },
    }));
    const records = await app.scheduleMany(Task, [
      ...users.map((payload) => ({ payload, at: at(payload.userId) })),
      { payload: 7 },
    ]);
    expect(await listed(app, { from: at(2), to: '2030-01-01T03:00Z' })).toEqual(users.slice(1));
    expect(await listed(app, { where: { plan: { name: 'pro', since: at(3) } } })).toEqual([users[2]]);
    expect(await app.counts({ where: { userId: 1 }, to: at(1) })).toMatchObject({ scheduled: 1 });
    await app.cancel(records[0].id);
    const { finishedAt } = await app.get(records[0].id);
    expect(await listed(app, { state: 'canceled', from: '1h ago', to: finishedAt })).toEqual([users[0]]);
    expect(await listed(app, { state: 'canceled', to: new Date(finishedAt - 1) })).toEqual([]);
  });

  it('holds, releases and deletes by id', async () => {
    const app = appOn(backend.fresh(), [Task]);
    const [held, deleted, other] = await app.scheduleMany(Task, payloads(3));
    await app.operator().queue();
    expect([
      await app.hold(held.id),
      await app.hold(held.id),
      await app.delete(deleted.id),
      await app.unhold(other.id),
    ]).toEqual([true, false, true, false]);
    await Promise.all([app.operator().start(), app.worker({ concurrency: 1 }).start()]);
    await app.result(other);
    expect(await listed(app, { state: 'held' })).toEqual([0]);
    expect(await app.unhold(held.id)).toBe(true);
    await countsReach(app, { finished: 2, held: 0, queued: 0 });
    expect(await app.get(deleted.id)).toBeUndefined();
  });

  it('retries, cancels and deletes by filter, and never by one that is blank', async () => {
    const app = await runningApp(backend.fresh(), [Task]);
    await app.scheduleMany(
      Task,
      payloads(1200).map(({ payload }) => ({ payload: { fails: true, odd: payload % 2 } })),
    );
    await app.scheduleMany(
      Task,
      payloads(1200).map((item) => ({ ...item, at: '1h', tags: ['later'] })),
    );
    await countsReach(app, { failed: 1200 });
    expect(await app.cancelMany({ tag: 'later' })).toBe(1200);
    expect(await app.retryMany({ where: { odd: 1 } })).toBe(600);
    await countsReach(app, { failed: 600, finished: 600, canceled: 1200 });
    expect(await app.retryMany({ name: Task })).toBe(600);
    for (const filter of [{}, { where: {} }, { name: Task, tag: undefined }, { where: { odd: undefined } }]) {
      await expect(app.deleteMany(filter)).rejects.toThrow(/name their states|Give it a value/);
    }
    expect(await app.deleteMany({ state: 'canceled' })).toBe(1200);
    await countsReach(app, { failed: 0, finished: 1200, canceled: 0 });
  });

  it('peeks into the line of a limit, and knows the oldest behind a backlog of jobs', async () => {
    const Limited = define('limited', { limit: { concurrency: 1 } });
    const app = appOn(backend.fresh(), [Task, Limited]);
    const [first] = await app.scheduleMany(
      Limited,
      [...payloads(3), { payload: 'later', at: '1h' }].map((item) => ({ ...item, queue: 'line' })),
    );
    await app.dispatch(Limited, 'dependant', { after: first, queue: 'line' });
    await app.scheduleMany(Task, payloads(150));
    await app.operator().queue();
    await app.schedule(Task, new Date(Date.now() - 3_600_000), 'old');
    await app.operator().queue();
    expect((await app.queues.peek('line', 9)).map(({ payload }) => payload)).toEqual([0, 1, 2, 'later']);
    expect((await app.queues.list({ pattern: 'default' }))[0].oldestDueAge).toBeGreaterThan(3_590_000);
  });

  it('lists queues with their lengths, rates and ages, and peeks, clears and deletes', async () => {
    const app = appOn(backend.fresh(), [Task]);
    const { queues } = app;
    const mail = (payload, options) => ({ payload, queue: 'mail.eu', ...options });
    const [, , , gone] = await app.scheduleMany(Task, [
      mail('old', { at: new Date(Date.now() - 90_000) }),
      mail('urgent', { priority: 1 }),
      mail('later', { at: '1h' }),
      mail('gone'),
    ]);
    await app.schedule(Task, '1h', 1, { queue: 'reports' });
    await app.cancel(gone.id);
    await app.operator().queue();

    expect(await queues.list()).toMatchObject([
      {
        name: 'mail.eu',
        length: 3,
        inPerMinute: 4,
        outPerMinute: 1,
        paused: false,
        oldestDueAge: expect.toSatisfy((age) => age >= 89_000),
      },
      { name: 'reports', length: 1, inPerMinute: 1, outPerMinute: 0, oldestDueAge: null },
    ]);
    const names = async (filter) => (await queues.list(filter)).map(({ name }) => name);
    expect([
      await names({ pattern: 'm*.e?' }),
      await names({ pattern: 'mail' }),
      await names({ maxLength: 1 }),
      await names({ minLength: 2 }),
    ]).toEqual([['mail.eu'], [], ['reports'], ['mail.eu']]);
    expect((await queues.peek('mail.eu', 5)).map((record) => record.payload)).toEqual(['urgent', 'old', 'later']);
    expect([
      await queues.length('mail.eu'),
      await queues.clear('mail.eu'),
      await queues.length('mail.eu'),
      await queues.delete('mail.eu'),
    ]).toEqual([3, 3, 0, 1]);
    expect(await names()).toEqual(['reports']);
  });

  it('pauses a queue for running workers and for new ones, and resumes it', async () => {
    const app = await runningApp(backend.fresh(), [Task]);
    await app.queues.pause('default');
    await app.worker().start();
    const [paused, other] = await app.scheduleMany(Task, [{}, { queue: 'other' }]);
    await app.result(other);
    await expect(app.result(paused, { timeout: 300 })).rejects.toThrow('It is queued');
    await app.queues.resume('default');
    await reaches(app, paused.id, 'finished');
  });

  it('refuses what is past maxPending, however many race for the room', async () => {
    const place = { ...backend.fresh(), queues: { small: { maxPending: 5 } } };
    const apps = [1, 2, 3].map(() => appOn(place, [Task]));
    const [app] = apps;
    const first = await app.dispatch(Task, 0, { queue: 'small', id: 'first' });
    await expect(app.scheduleMany(Task, Array(5).fill({ queue: 'small' }))).rejects.toMatchObject({
      code: 'QUEUE_FULL',
    });
    const outcomes = await Promise.allSettled(
      Array.from({ length: 30 }, (_, n) => apps[n % 3].dispatch(Task, n, { queue: 'small' })),
    );
    expect(outcomes.filter(({ reason }) => reason?.code === 'QUEUE_FULL')).toHaveLength(26);
    expect(await app.dispatch(Task, 0, { queue: 'small', id: 'first' })).toEqual(first);
    await app.cancel('first');
    await app.dispatch(Task, 1, { queue: 'small' });
    expect(await app.queues.length('small')).toBe(5);
    await app.dispatch(Task, 1, { maxPending: 1 });
    await expect(app.dispatch(Task, 1, { maxPending: 1 })).rejects.toThrow('its maxPending is 1');
  });

  it('stops the workers that are live, once their runs have ended, and no later one', async () => {
    const release = gate();
    const Long = define('long', { run: () => release.opened });
    const app = appOn(backend.fresh(), [Long]);
    const worker = app.worker({ concurrency: 1 });
    await Promise.all([app.operator().start(), worker.start()]);
    await app.scheduleMany(Long, payloads(2));
    await countsReach(app, { running: 1 });
    expect(await app.stopWorkers()).toBe(1);
    await expect.poll(() => app.logger.text()).toContain('asked to stop');
    release.open();
    await worker.done;
    expect(await app.counts()).toMatchObject({ finished: 1, queued: 1 });
    await worker.start();
    await countsReach(app, { finished: 2 });
  });

  it('starts exactly maxOperations', async () => {
    const app = appOn(backend.fresh(), [Task]);
    await app.scheduleMany(Task, payloads(1000));
    await app.operator().queue();
    const worker = app.worker({ maxOperations: 333 });
    await worker.start();
    await worker.done;
    expect(await app.counts()).toMatchObject({ finished: 333, queued: 667 });
  });

  it('runs a stored operation here and now, once', async () => {
    const app = appOn(backend.fresh(), [Task]);
    const { id } = await app.schedule(Task, '1h', { fails: true });
    await expect(app.runNow(id)).rejects.toMatchObject({ code: 'OPERATION_FAILED' });
    expect(await app.runNow(id)).toBe(false);
    await expect(app.runNow(id)).rejects.toMatchObject({ code: 'WRONG_STATE' });
  });
});
