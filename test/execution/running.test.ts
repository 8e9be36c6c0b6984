import { describe, expect, it } from 'vitest';
import { aborted, appOn, countsReach, define, gate, payloads, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS, SQLITE } from '../support/backends.ts';

const throwing = (value) => () => {
  throw value;
};

describe.each(BACKENDS)('running on $name', (backend) => {
  it('calls the hook and then run, once each, and keeps the history', async () => {
    const calls = [];
    const Task = define('task', {
      queue: (op) => calls.push(['queue', op.id, op.payload, op.attempt]),
      run: async (op) => {
        calls.push(['run', op.id, op.payload, op.attempt]);
        return { early: op.now() < op.shouldRunAt };
      },
    });
    const app = await runningApp(backend.fresh(), [Task]);
    const events = [];
    for (const event of ['scheduled', 'queued', 'started', 'finished'])
      app.on(event, (record) => events.push(`${event} ${record.state}`));
    const { id } = await app.schedule(Task, '100ms', 7);
    expect(await app.result(id)).toEqual({ early: false });
    expect(calls).toEqual([
      ['queue', id, 7, 1],
      ['run', id, 7, 1],
    ]);
    await expect
      .poll(() => events)
      .toEqual(['scheduled scheduled', 'queued queued', 'started running', 'finished finished']);
    const { createdAt, shouldRunAt, queuedAt, startedAt, finishedAt } = await app.get(id);
    const times = [createdAt, shouldRunAt, queuedAt, startedAt, finishedAt].map(Number);
    expect(times).toEqual(times.toSorted((a, b) => a - b));
  });

  it('retries after its backoff until the tries are spent, and again when asked', async () => {
    let healthy = false;
    const Flaky = define('flaky', {
      tries: 2,
      backoff: '100ms',
      run: () => healthy || throwing(new TypeError('down'))(),
    });
    const app = await runningApp(backend.fresh(), [Flaky]);
    const { id } = await app.dispatch(Flaky);
    await expect(app.result(id)).rejects.toMatchObject({
      code: 'OPERATION_FAILED',
      cause: { name: 'TypeError', message: 'down' },
    });
    const { errors, startedAt } = await app.get(id);
    expect(errors).toMatchObject([{ attempt: 1 }, { attempt: 2, stack: expect.stringContaining('running.test.ts') }]);
    expect(startedAt - errors[0].at).toBeGreaterThanOrEqual(100);

    healthy = true;
    expect(await app.retry(id)).toBe(true);
    await reaches(app, id, { state: 'finished', attempts: 3 });
    expect(await app.retry(id)).toBe(false);
  });

  it('postpones at no cost of a try, and lets no catch undo a verdict', async () => {
    const Decided = define('decided', {
      tries: 1,
      run: (op) => {
        try {
          if (op.payload === 'cancel') op.cancel('account deleted');
          if (op.payload === 'fail') op.fail(new Error('card declined'));
          if (op.payload === 'later') op.postpone();
          if (op.attempt < 3) op.postpone({ for: 1 });
        } catch {}
        return 'went on';
      },
    });
    const app = await runningApp(backend.fresh(), [Decided]);
    const [canceled, failed, later, postponed] = await app.scheduleMany(Decided, [
      { payload: 'cancel' },
      { payload: 'fail', tries: 5 },
      { payload: 'later' },
      {},
    ]);
    await expect(app.result(canceled)).rejects.toThrow('was canceled: account deleted');
    await reaches(app, failed.id, { state: 'failed', attempts: 1, errors: [{ message: 'card declined' }] });
    await reaches(app, postponed.id, { state: 'finished', attempts: 3, errors: [] });
    const { shouldRunAt, startedAt } = await reaches(app, later.id, { state: 'scheduled', attempts: 1 });
    expect(shouldRunAt - startedAt).toBeGreaterThanOrEqual(60_000);
  });

  it('aborts a run at its timeout, keeps its slot, and ignores what it does later', async () => {
    const [release, order] = [gate(), []];
    const Slow = define('slow', {
      timeout: '50ms',
      tries: 1,
      run: async (op) => {
        order.push((await aborted(op.signal)).code);
        await release.opened;
        await op.progress('late');
        order.push('settled');
        return 'late';
      },
    });
    const Next = define('next', { run: () => order.push('next') });
    const app = await runningApp(backend.fresh(), [Slow, Next], {}, { concurrency: 1 });
    const { id } = await app.dispatch(Slow);
    await reaches(app, id, { state: 'failed', errors: [{ code: 'TIMEOUT' }] });
    const next = await app.dispatch(Next);
    await reaches(app, next.id, 'queued');
    release.open();
    await app.result(next);
    expect(order).toEqual(['TIMEOUT', 'settled', 'next']);
    expect(await app.get(id)).toMatchObject({ state: 'failed', result: undefined, progress: undefined });
  });

  it('cancels from another app in every state before the end', async () => {
    const reasons = [];
    const Task = define('task', { run: async (op) => reasons.push((await aborted(op.signal)).code) });
    const place = backend.fresh();
    await runningApp(place, [Task], {}, { concurrency: 1 });
    const other = appOn(place, [Task]);
    const [running, queued, scheduled] = await other.scheduleMany(Task, [{}, {}, { at: '1h' }]);
    await reaches(other, running.id, 'running');
    for (const { id } of [scheduled, queued, running]) expect(await other.cancel(id)).toBe(true);
    await expect.poll(() => reasons).toEqual(['OPERATION_CANCELED']);
    expect([await other.cancel(running.id), await other.cancel('missing')]).toEqual([false, false]);
    expect(await other.counts()).toMatchObject({ canceled: 3, finished: 0 });
    expect((await other.get(queued.id)).attempts).toBe(0);
  });

  it('reschedules what has not started, and its old job then runs nothing', async () => {
    const runs = [];
    const Task = define('task', { run: (op) => runs.push(op.payload) });
    const app = appOn(backend.fresh(), [Task]);
    const [moved, advanced] = await app.scheduleMany(Task, [{ payload: 'moved' }, { payload: 'advanced', at: '1h' }]);
    await app.operator().queue();
    expect([await app.reschedule(moved.id, '1h'), await app.reschedule(advanced.id, 'now')]).toEqual([true, true]);
    await Promise.all([app.operator().start(), app.worker({ concurrency: 1 }).start()]);
    await app.result(advanced);
    expect(runs).toEqual(['advanced']);
    expect(await app.reschedule(advanced.id, '1h')).toBe(false);
  });

  it('lets another app watch state and progress', async () => {
    const [half, rest] = [gate(), gate()];
    const Task = define('task', {
      run: async (op) => {
        await half.opened;
        op.progress({ done: 1 });
        await rest.opened;
        for (let done = 2; done <= 500; done++) op.progress({ done });
      },
    });
    const place = backend.fresh();
    const web = appOn(place, [Task]);
    const seen = [];
    for await (const { state, progress } of web.watch((await web.dispatch(Task)).id)) {
      if (!progress || progress.done === 1 || state === 'finished') seen.push([state, progress?.done]);
      if (state === 'scheduled') await runningApp(place, [Task]);
      if (state === 'running') (progress ? rest : half).open();
    }
    expect(seen).toEqual([
      ['scheduled', undefined],
      ['queued', undefined],
      ['running', undefined],
      ['running', 1],
      ['finished', 500],
    ]);
  });

  it('runs one in this process with dispatchNow', async () => {
    const hooks = [];
    const error = new Error('no');
    const Now = define('now', {
      queue: (op) => (op.payload === 'refuse' ? op.cancel('by the hook') : hooks.push(op.payload)),
      run: (op) =>
        op.payload === 'throw' ? throwing(error)() : op.payload === 'later' ? op.postpone() : op.payload * 2,
    });
    const app = appOn(backend.fresh(), [Now]);
    expect(await app.dispatchNow(Now, 21)).toBe(42);
    await expect(app.dispatchNow(Now, 'throw')).rejects.toSatisfy((thrown) => thrown.cause === error);
    await expect(app.dispatchNow(Now, 'refuse')).rejects.toThrow('by the hook');
    await expect(app.dispatchNow(Now, 'later')).rejects.toMatchObject({ code: 'OPERATION_POSTPONED' });
    expect(hooks).toEqual([21, 'throw', 'later']);
    expect(await app.counts()).toMatchObject({
      finished: 1,
      failed: 1,
      canceled: 1,
      scheduled: 1,
      queued: 0,
      running: 0,
    });
  });

  it('keeps its books whatever is returned or thrown', async () => {
    const cycle = {};
    cycle.self = cycle;
    const hostile = new Proxy({}, { get: throwing(new Error('trap')), getPrototypeOf: throwing(new Error('trap')) });
    const huge = 'x'.repeat(2_000_000);
    class Entity {
      id = 7;
    }
    const results = [cycle, new Entity(), () => {}, Symbol('s'), huge, { hostile }];
    const thrown = [
      undefined,
      null,
      'text\0\ud800',
      cycle,
      hostile,
      new Error(huge),
      Object.create(null),
      Symbol('s'),
      1n,
    ];
    const Odd = define('odd', {
      tries: 1,
      run: ({ payload }) =>
        payload < results.length ? results[payload] : throwing(thrown[payload - results.length])(),
    });
    const app = await runningApp(backend.fresh(), [Odd]);
    const records = await app.scheduleMany(Odd, payloads(results.length + thrown.length));
    await countsReach(app, { finished: results.length, failed: thrown.length });
    expect(await app.result(records[0])).toEqual(cycle);
    expect(await app.result(records[1])).toEqual({ id: 7 });
    expect((await app.get(records[4].id)).reason).toMatch(/result was not stored.*limit/);
    expect(JSON.stringify((await app.get(records[11].id)).errors).length).toBeLessThan(20_000);
  });
});

describe('waiting for a result', () => {
  const Task = define('task');

  it('ends on a timeout, a signal, a missing id and a close', async () => {
    const app = appOn(SQLITE.fresh(), [Task]);
    const { id } = await app.dispatch(Task);
    await expect(app.result(id, { timeout: 50 })).rejects.toMatchObject({ code: 'TIMEOUT' });
    await expect(app.result(id, { signal: AbortSignal.timeout(10) })).rejects.toMatchObject({ name: 'TimeoutError' });
    await expect(app.result('missing')).rejects.toMatchObject({ code: 'NOT_FOUND' });
    const waiting = app.result(id).catch((error) => error.code);
    await app.close();
    expect(await waiting).toBe('CLOSED');
  });
});

describe('listeners and logs', () => {
  it('go on past a listener that throws, and stop when removed', async () => {
    const Task = define('task', { run: (op) => op.logger.info('sent', { to: 'a' }) });
    const app = appOn(SQLITE.fresh(), [Task]);
    let heard = 0;
    app.on('finished', throwing(new Error('listener')));
    const stop = app.on('finished', () => heard++);
    await app.dispatchNow(Task);
    stop();
    await app.dispatchNow(Task);
    expect(heard).toBe(1);
    expect(app.logger.lines[0]).toMatchObject({
      level: 'info',
      message: 'sent',
      to: 'a',
      operation: 'task',
      attempt: 1,
    });
    expect(app.logger.text()).toContain("A listener for 'finished' threw");
    expect(() => app.on('done', () => {})).toThrow('finished');
  });
});
