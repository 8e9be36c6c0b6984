import { describe, expect, it } from 'vitest';
import { aborted, appOn, countsReach, define, gate, payloads, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS, POSTGRES } from '../support/backends.ts';
import { pgPool } from '../support/clients.ts';

const Child = define('child');
const codeOf = (call) =>
  call.then(
    () => 'applied',
    (error) => error.code,
  );

/** An operation whose run() hands out `this` and then waits. */
async function heldRun(place, options = {}) {
  const [started, release] = [gate(), gate()];
  const Parent = define('parent', { tries: 1, ...options, run: (op) => started.open(op) ?? release.opened });
  const app = appOn(place, [Parent, Child]);
  const worker = app.worker({ queues: ['default'] });
  await Promise.all([app.operator().start(), worker.start()]);
  const { id } = await app.dispatch(Parent);
  return { app, worker, id, op: await started.opened, release: release.open };
}

describe.each(BACKENDS)('this.app on $name', (backend) => {
  it('refuses every write from the moment that another process has canceled the run, and still reads', async () => {
    const place = backend.fresh();
    const { app, id, op, release } = await heldRun(place);
    const other = await op.app.schedule(Child, '1h', 1, { key: 'k' });
    await op.app.repeat(Child, { cron: '@yearly' });
    await appOn(place, []).cancel(id);

    const writes = [
      () => op.app.dispatch(Child),
      () => op.app.scheduleMany(Child, payloads(3)),
      () => op.app.dispatch(Child, 2, { key: 'k', ifExists: 'replace' }),
      () => op.app.dispatchNow(Child),
      () => op.app.runNow(other.id),
      () => op.app.cancel(other.id),
      () => op.app.hold(other.id),
      () => op.app.retry(id),
      () => op.app.deleteMany({ name: Child }),
      () => op.app.repeat(Child, { key: 'new', cron: '@daily' }),
      () => op.app.unrepeat(Child),
      () => op.app.queues.pause('default'),
      () => op.app.queues.clear('default'),
      () => op.app.stopWorkers(),
      () => op.app.claim(),
    ];
    expect(await Promise.all(writes.map((write) => codeOf(write())))).toEqual(writes.map(() => 'OPERATION_CANCELED'));
    expect(await op.app.get(other.id)).toEqual(other);
    expect([await op.app.counts(), (await app.schedules()).items.length, op.signal.aborted]).toMatchObject([
      { scheduled: 1, canceled: 1, finished: 0 },
      1,
      true,
    ]);
    release();
  });

  it('stores nothing after a cancel that races with its writes', async () => {
    const place = backend.fresh();
    const { app, id, op, release } = await heldRun(place);
    let resolved = 0;
    const flood = async () => {
      for (;;) await op.app.schedule(Child, '1h').then(() => resolved++);
    };
    const floods = Promise.all([1, 2, 3].map(() => codeOf(flood())));
    await expect.poll(() => resolved).toBeGreaterThan(30);
    const other = appOn(place, []);
    await other.cancel(id);
    const { scheduled } = await other.counts();
    expect(await floods).toEqual(Array(3).fill('OPERATION_CANCELED'));
    expect([resolved, (await app.counts()).scheduled]).toEqual([scheduled, scheduled]);
    release();
  });

  it('refuses writes after a timeout, and after a shutdown has taken the run back', async () => {
    const timedOut = await heldRun(backend.fresh(), { timeout: 100 });
    if (!timedOut.op.signal.aborted) await aborted(timedOut.op.signal);
    expect(await codeOf(timedOut.op.app.dispatch(Child))).toBe('TIMEOUT');
    timedOut.release();

    const { op, worker } = await heldRun(backend.fresh());
    await worker.stop({ grace: 0 });
    expect(await codeOf(op.app.dispatch(Child))).toBe('INTERRUPTED');
  });

  it('takes many writes at once, beside steps and progress, and those that outlive a run that ended by itself', async () => {
    const { app, id, op, release } = await heldRun(backend.fresh());
    const calls = Array.from({ length: 200 }, (_, n) =>
      op.app.schedule(Child, '1h', n % 50, n < 100 ? { id: `child-${n % 50}` } : { key: n % 50, after: id }),
    );
    await Promise.all([...calls, op.step('a', () => 1), op.progress(1), op.app.queues.resume('default')]);
    release();
    await reaches(app, id, { state: 'finished', steps: 1, progress: 1 });
    await op.app.schedule(Child, '1h');
    await countsReach(app, { scheduled: 101 });
  });

  it('gives a run that schedules its own key a successor', async () => {
    const pages = [];
    const Sync = define('sync', {
      key: () => 'account',
      run: async (op) => {
        pages.push(op.payload);
        if (op.payload < 3) await Promise.all([1, 2].map(() => op.app.dispatch(Sync, op.payload + 1)));
      },
    });
    const app = await runningApp(backend.fresh(), [Sync]);
    await app.dispatch(Sync, 1);
    await countsReach(app, { finished: 3, waiting: 0, scheduled: 0 });
    expect(pages).toEqual([1, 2, 3]);
  });
});

it("refuses a canceled run's write in its own transaction", async () => {
  const place = POSTGRES.fresh();
  const { app, id, op, release } = await heldRun(place);
  const tx = await pgPool(place.store).connect();
  await tx.query('BEGIN');
  const before = await codeOf(op.app.schedule(Child, '1h', 1, { tx }));
  await app.cancel(id);
  const after = await codeOf(op.app.schedule(Child, '1h', 2, { tx }));
  await tx.query('COMMIT');
  tx.release();
  expect([before, after, (await app.counts()).scheduled]).toEqual(['applied', 'OPERATION_CANCELED', 1]);
  release();
});
