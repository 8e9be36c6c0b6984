import { describe, expect, it } from 'vitest';
import { reaches } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';
import { deployment } from '../support/processes.ts';

describe.each(BACKENDS)('a blocked event loop on $name', (backend) => {
  it('is not taken for a crash', async () => {
    const { app, start, events } = deployment(backend.fresh(), { lease: 1500 });
    await Promise.all(['operator', 'worker', 'worker'].map((command) => start(command)));
    const { id } = await app.dispatch('task', { spin: 5000 });
    await reaches(app, id, { state: 'finished', attempts: 1 });
    expect([events('hook').length, events('run').length]).toEqual([1, 1]);
  });

  it('ends its process past the timeout, and the try fails', async () => {
    const { app, start } = deployment(backend.fresh());
    const [worker] = await Promise.all(['worker', 'operator'].map((command) => start(command)));
    const { id } = await app.dispatch('task', { spin: 600_000 }, { timeout: '500ms', tries: 1 });
    expect((await worker.exit).signal).toBe('SIGKILL');
    expect(worker.output()).toContain(`past the timeout of task (${id})`);
    expect(await app.get(id)).toMatchObject({ state: 'failed', errors: [{ code: 'TIMEOUT' }] });
  });
});

describe.each(BACKENDS)('a wrong clock on $name', (backend) => {
  it('in a producer, an Operator and a worker changes no time', async () => {
    const { app, start, spawn } = deployment(backend.fresh());
    const env = { ROLE: 'wrong-clock' };
    await start('start', env);
    const [soon, later] = await Promise.all(
      ['200ms', '30m'].map(async (delay) => (await spawn(['dispatch', 'task', '--in', delay], env).exit).stdout),
    );
    const { finishedAt } = await reaches(app, soon, 'finished');
    expect(Math.abs(finishedAt - Date.now())).toBeLessThan(600_000);
    const { state, shouldRunAt } = await app.get(later);
    expect([state, shouldRunAt - Date.now() <= 1_800_000]).toEqual(['scheduled', true]);
  });
});
