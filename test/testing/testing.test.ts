import { setTimeout as realSleep } from 'node:timers/promises';
import { createTestApp } from 'operant/testing';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { define } from '../support/apps.ts';

const START = '2030-01-01T00:00:00Z';
const hoursIn = (op) => (op.now() - new Date(START)) / 3_600_000;

describe('the test app', () => {
  afterEach(() => vi.useRealTimers() && vi.unstubAllEnvs());

  it('measures a timeout by the real clock under fake timers', async () => {
    // A fake clock starts at 0, which would make every run look as old as the process.
    const timeout = Math.ceil(performance.now());
    vi.useFakeTimers();
    const Task = define('task', { timeout, tries: 1, run: () => realSleep(50).then(() => 'done') });
    const app = createTestApp({ operations: [Task] });
    const { id } = await app.dispatch(Task);
    await app.drain();
    expect((await app.get(id)).result).toBe('done');
  });

  it('runs what falls due in time order, chains and retries included, under fake timers and any OPERANT_STORE', async () => {
    vi.stubEnv('OPERANT_STORE', 'not a store');
    vi.useFakeTimers();
    const log = [];
    const Flaky = define('flaky', {
      backoff: '5h',
      run: (op) => log.push(`flaky ${hoursIn(op)}`) && op.attempt < 3 && JSON.parse('{'),
    });
    const Daily = define('daily', {
      queue: (op) => log.push(`hook ${hoursIn(op)}`),
      run: (op) => op.app.schedule(Daily, '1 day').then(() => {}),
    });
    const app = createTestApp({ operations: [Flaky, Daily], now: START });
    await app.schedule(Flaky, '20h');
    await app.dispatch(Daily);
    await app.drain();
    expect(log).toEqual(['hook 0']);
    await app.advance('2 days');
    expect(log).toEqual(['hook 0', 'flaky 20', 'hook 24', 'flaky 25', 'flaky 30', 'hook 48']);
    expect(app.now()).toEqual(new Date('2030-01-03T00:00Z'));
    await app.assertScheduled(Daily, { at: 'in 1 day', count: 1 });
  });

  it('rejects when an operation fails, unless that is expected', async () => {
    const [A, B] = ['a', 'b'].map((name) => define(name, { run: (op) => op.fail(new Error(`${name} broke`)) }));
    const app = createTestApp({ operations: [A, B] });
    app.expectFailure(A);
    await app.dispatch(A);
    await app.drain();
    await app.dispatch(B);
    await expect(app.drain()).rejects.toThrow('b broke');
  });

  it('shows that by default an operation has ten tries, over about two hours', async () => {
    const Down = define('down', { run: () => JSON.parse('{') });
    const app = createTestApp({ operations: [Down] });
    app.expectFailure();
    const { id } = await app.dispatch(Down);
    await app.advance('80m');
    expect(await app.get(id)).toMatchObject({ state: 'scheduled' });
    await app.advance('40m');
    expect(await app.get(id)).toMatchObject({ state: 'failed', attempts: 10 });
  });

  it('prints what was scheduled instead', async () => {
    const [Mail, Other] = [define('mail'), define('other')];
    const app = createTestApp({ operations: [Mail, Other] });
    await expect(app.assertScheduled(Mail)).rejects.toThrow('Nothing is scheduled.');
    await app.schedule(Mail, '2h', { to: 'b', extra: 1 });
    await expect(app.assertScheduled(Mail, { payload: { to: 'a' } })).rejects.toThrow(
      "Scheduled instead:\n  mail { to: 'b', extra: 1 } due in 2h",
    );
    await expect(app.assertNotScheduled(Mail, { payload: { to: 'b' } })).rejects.toThrow('Expected 0 of mail');
    await app.assertNotScheduled(Other);
  });

  it('lets a run wait for another, keeps priorities, and honours a pause', async () => {
    const order = [];
    const Child = define('child', { run: (op) => order.push(op.payload) && op.payload });
    const Parent = define('parent', {
      priority: 5,
      run: async (op) => op.app.result(await op.app.dispatch(Child, 'child', { priority: 9 })),
    });
    const app = createTestApp({ operations: [Child, Parent] });
    await app.queues.pause('paused');
    await app.scheduleMany(Child, [{ payload: 'low' }, { payload: 'high', priority: 1 }, { queue: 'paused' }]);
    const parent = await app.dispatch(Parent);
    await app.drain();
    expect([await app.result(parent), order]).toEqual(['child', ['child', 'high', 'low']]);
  });
});
