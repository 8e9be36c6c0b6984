import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { countsReach, reaches } from '../support/apps.ts';
import { BACKENDS, folder } from '../support/backends.ts';
import { deployment } from '../support/processes.ts';

describe.each(BACKENDS)('a crash on $name', (backend) => {
  it('of the Operator, between marking and sending, strands nothing', async () => {
    const { app, spawn, start, events } = deployment(backend.fresh());
    const { id } = await app.dispatch('task');
    expect((await spawn(['queue'], { ROLE: 'dies-in-hook' }).exit).signal).toBe('SIGKILL');
    expect((await app.get(id)).state).toBe('queued');
    await start('start');
    await reaches(app, id, { state: 'finished', attempts: 1 });
    expect([events('hook').length, events('run').length]).toEqual([2, 1]);
  });

  it('of the Operator, just after sending, repeats nothing', async () => {
    const { app, start, events } = deployment(backend.fresh());
    const operator = await start('operator');
    const { id } = await app.dispatch('task', { wait: 2000 });
    const worker = await start('worker');
    await reaches(app, id, 'running');
    operator.signal('SIGKILL');
    await start('operator');
    await reaches(app, id, 'finished');
    expect([...events('hook'), ...events('run')].map((event) => event.pid)).toEqual([operator.pid, worker.pid]);
  });

  it('of a worker costs no try, repeats only what was running, and is recovered by passes from a crontab', async () => {
    const { app, start, cli, events, sees } = deployment(backend.fresh());
    const once = await app.dispatch('once', { wait: 60_000 }, { priority: 1 });
    await app.scheduleMany(
      'task',
      Array.from({ length: 1500 }, () => ({ payload: { first: { wait: 3 } }, tries: 1 })),
    );
    await cli('queue');
    const doomed = await start(['worker', '--concurrency', '5']);
    await sees('run', 400);
    doomed.signal('SIGKILL');
    await start(['worker', '--concurrency', '50']);
    await expect.poll(async () => (await cli('queue')) && app.counts()).toMatchObject({ finished: 1500, failed: 1 });
    expect(events('run').length - 1501).toBeLessThanOrEqual(5);
    expect(await app.get(once.id)).toMatchObject({ attempts: 1, errors: [{ code: 'INTERRUPTED' }] });
  });

  it('that one operation keeps causing fails that one, and no other', async () => {
    const { app, spawn, start, events } = deployment(backend.fresh(), { lease: 500 });
    const items = Array.from({ length: 51 }, (_, n) => ({
      payload: n === 25 ? { die: true } : { wait: 20 },
      tries: 1,
    }));
    const poison = (await app.scheduleMany('task', items))[25];
    await start('operator');
    for (let crashes = 0; crashes < 3; crashes++) expect((await spawn(['worker']).exit).signal).toBe('SIGKILL');
    await start('worker');
    await countsReach(app, { finished: 50, failed: 1 });
    expect((await app.get(poison.id)).errors).toMatchObject([
      { message: expect.stringContaining('crashed three times') },
    ]);
    expect(events('run', poison.id)).toHaveLength(3);
  });

  it('does not keep a short run that it cut off waiting for the end of a long one', async () => {
    const { app, start, sees } = deployment(backend.fresh(), { lease: 500 });
    const [long, short] = await app.scheduleMany('task', [
      { payload: { wait: 600_000 }, priority: 1 },
      { payload: { first: { wait: 600_000 } } },
    ]);
    const [doomed] = await Promise.all([start('worker'), app.operator().start()]);
    await sees('run', 2);
    doomed.signal('SIGKILL');
    await start('worker');
    await reaches(app, long.id, { state: 'running', attempts: 2 });
    await reaches(app, short.id, { state: 'finished', attempts: 2 });
  });

  it('that was only a freeze ends in a late write, which is refused', async () => {
    const { app, start, sees } = deployment(backend.fresh());
    const thawed = join(folder(), 'thawed');
    const { id } = await app.dispatch('task', { first: { until: thawed, fail: 'late' } });
    await start('operator');
    const frozen = await start('worker');
    await sees('run');
    // Stopped inside a SQLite transaction, it would hold the file's lock. That is an outage, not a late write.
    for (;;) {
      frozen.signal('SIGSTOP');
      if (
        await app.dispatch('task', undefined, { queue: 'probe' }).then(
          () => true,
          () => false,
        )
      )
        break;
      frozen.signal('SIGCONT');
    }
    await start('worker');
    await reaches(app, id, 'finished');
    writeFileSync(thawed, '');
    frozen.signal('SIGCONT');
    frozen.signal('SIGTERM');
    expect((await frozen.exit).exitCode).toBe(0);
    expect(await app.get(id)).toMatchObject({ state: 'finished', result: 'attempt 2', errors: [] });
  });
});
