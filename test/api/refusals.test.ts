/** What must be refused, and not be dropped or done in silence. */
import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { define, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';

describe.each(BACKENDS)('on $name', (backend) => {
  it('a result that was not stored is an error for whoever awaits it', async () => {
    const Large = define('large', { run: () => 'x'.repeat(3_000_000) });
    const Parent = define('parent', { run: (op) => op.call('child', Large).catch(({ code }) => code) });
    const app = await runningApp(backend.fresh(), [Large, Parent, define('none')]);
    const lost = { code: 'RESULT_NOT_STORED', message: expect.stringContaining('not stored') };
    const { id } = await app.dispatch(Large);
    await expect(app.result(id)).rejects.toMatchObject(lost);
    expect(await app.get(id)).toMatchObject({ state: 'finished', attempts: 1, hasLostResult: true });
    await expect(app.dispatchNow(Large)).rejects.toMatchObject(lost);
    expect(await app.result(await app.dispatch(Parent))).toBe(lost.code);
    expect(await app.result(await app.dispatch('none'))).toBeUndefined();
  });

  it.each(['run', 'queue'])('a write through this.app rejects once %s() has canceled its operation', async (method) => {
    let outcomes;
    const cancelAndWrite = (op) => {
      try {
        op.cancel('no longer wanted');
      } catch {
        outcomes = Promise.allSettled([
          op.app.dispatch('other'),
          op.app.scheduleMany('other', [{}]),
          op.app.cancel('kept'),
          op.app.repeat('other', { cron: '@daily' }),
        ]);
      }
    };
    const app = await runningApp(backend.fresh(), [define('task', { [method]: cancelAndWrite }), define('other')]);
    await app.schedule('other', '1h', undefined, { id: 'kept' });
    await reaches(app, (await app.dispatch('task')).id, 'canceled');
    expect(await outcomes).toMatchObject(Array(4).fill({ reason: { code: 'OPERATION_CANCELED' } }));
    expect((await app.list({ name: 'other' })).items).toMatchObject([{ id: 'kept', state: 'scheduled' }]);
  });
});

describe('an unknown option', () => {
  const odd = { anything: 1 };
  const filter = { name: 'task' };
  /** The arguments of each method, up to where options would stand. */
  const ARGUMENTS = {
    dispatch: ['task', 1],
    schedule: ['task', '1h', 1],
    scheduleMany: ['task', []],
    dispatchNow: ['task', 1],
    runNow: ['x'],
    dispatchFor: ['task', new Date()],
    scheduleFor: ['task', '1h', new Date()],
    repeat: ['task'],
    unrepeat: ['task'],
    send: ['x', 'go', 1],
    get: ['x'],
    result: ['x'],
    list: [],
    counts: [filter],
    steps: ['x'],
    dependencies: ['x'],
    schedules: [],
    limits: [],
    histogram: [],
    stats: [],
    status: [],
    attention: [],
    doctor: [],
    watch: ['x'],
    timeline: ['x'],
    limitChanges: [],
    cancel: ['x'],
    retry: ['x'],
    reschedule: ['x', '1h'],
    hold: ['x'],
    unhold: ['x'],
    delete: ['x'],
    undo: ['x'],
    proceed: ['x'],
    cancelMany: [filter],
    retryMany: [filter],
    deleteMany: [filter],
    rescheduleMany: [filter, '1h'],
    erase: [filter],
    pauseSchedule: ['task'],
    resumeSchedule: ['task'],
    runSchedule: ['task'],
    setLimit: ['task'],
    export: ['none.jsonl'],
    import: ['none.jsonl'],
    migrate: [],
    operator: [],
    worker: [],
    claim: [],
    stopWorkers: [],
    on: ['failed', () => {}],
    close: [],
    'queues.list': [],
    'queues.length': ['q'],
    'queues.peek': ['q', 1],
    'queues.pause': ['q'],
    'queues.resume': ['q'],
    'queues.clear': ['q'],
    'queues.delete': ['q'],
  };

  it.each(Object.entries(ARGUMENTS))('is refused by %s', async (method, args) => {
    const Task = Object.assign(define('task', { limit: { concurrency: 1 } }), { accepts: [Date], toPayload: Number });
    const app = createTestApp({ operations: [Task] });
    await app.schedule(Task, '1h', 1, { id: 'x' });
    const [owner, name] = method.startsWith('queues.') ? [app.queues, method.slice(7)] : [app, method];
    const call = async () => {
      const given = await owner[name](...args, odd);
      return given?.next?.();
    };
    await expect(call()).rejects.toMatchObject({
      code: 'INVALID_ARGUMENT',
      message: expect.stringContaining('anything'),
    });
    expect((await app.list()).items).toMatchObject([{ id: 'x', state: 'scheduled' }]);
  });
});

it('takes the name of a class in dispatchFor and scheduleFor', async () => {
  const app = createTestApp({ operations: [Object.assign(define('task'), { accepts: [Date], toPayload: Number })] });
  expect([await app.dispatchFor('task', new Date(5)), await app.scheduleFor('task', '1h', new Date(6))]).toMatchObject([
    { payload: 5 },
    { payload: 6 },
  ]);
});
