/** Work must not suffer for what is beside it: another item, a worker that lacks its class, or a consumer that is no worker. */
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { appOn, countsReach, define, defineBatch, payloads, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS, folder, SQLITE } from '../support/backends.ts';

describe.each(BACKENDS)('on $name', (backend) => {
  it("an item of a batch is not blamed for another's timeout", async () => {
    const Batch = defineBatch('batch', {
      tries: 1,
      batch: { size: 2 },
      run: (_, op) => sleep(700, 0, { signal: op.signal }),
    });
    const app = await runningApp(backend.fresh(), [Batch]);
    const [short, long] = await app.scheduleMany(Batch, [{ timeout: 200 }, { timeout: '1h' }]);
    await reaches(app, short.id, { state: 'failed', errors: [{ code: 'TIMEOUT' }] });
    await reaches(app, long.id, { state: 'finished', attempts: 1, errors: [] });
  });

  it('ordered work is not put off by a worker that lacks its class', async () => {
    const place = backend.fresh();
    const seen = [];
    await appOn(place, [define('old')])
      .worker()
      .start();
    const app = await runningApp(place, [
      define('new', { limit: { ordered: true }, run: (op) => seen.push(op.payload) }),
    ]);
    await app.scheduleMany('new', payloads(30));
    await countsReach(app, { finished: 30 });
    expect(seen).toEqual(payloads(30).map(({ payload }) => payload));
  });

  it("a consumer that claims counts as the worker of a schedule's queue", async () => {
    const app = appOn(backend.fresh(), [define('tick', { cron: '* * * * * *', queue: 'bridge' })]);
    await app.claim({ queues: ['bridge'] });
    await app.operator().start();
    await expect.poll(async () => (await app.counts()).waiting).toBeGreaterThan(0);
    expect((await app.counts()).canceled).toBe(0);
  });

  it('an imported operation is not released while another holds its key', async () => {
    const [Task, file] = [define('task'), join(folder(), 'all.jsonl')];
    const [source, app] = [appOn(SQLITE.fresh(), [Task]), appOn(backend.fresh(), [Task])];
    const [imported, holder] = await Promise.all([source, app].map((own) => own.dispatch(Task, 1, { key: 'k' })));
    await source.export(file);
    await app.import(file);
    expect([await app.unhold(imported.id), (await app.get(imported.id)).state]).toEqual([false, 'held']);
    await expect(app.runNow(imported.id)).rejects.toMatchObject({ code: 'KEY_HELD' });
    await app.cancel(holder.id);
    expect(await app.unhold(imported.id)).toBe(true);
    expect((await app.dispatch(Task, 2, { key: 'k' })).id).toBe(imported.id);
  });
});
