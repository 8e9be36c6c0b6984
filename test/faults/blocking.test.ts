import { execa } from 'execa';
import { describe, expect, it } from 'vitest';
import { reaches } from '../support/apps.ts';
import { BACKENDS, POSTGRES, REDIS, SQLITE } from '../support/backends.ts';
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

describe('a run that blocks the event loop beside one with a short timeout', () => {
  async function sideBySide(backend, blocking, options) {
    const { app, start, sees } = deployment(backend.fresh(), { lease: 400 });
    const [worker] = await Promise.all(['worker', 'operator'].map((command) => start(command)));
    const light = await app.dispatch('task', { afterRuns: 2, wait: 100 }, { timeout: '2.5s', tries: 1 });
    await sees('run');
    const heavy = await app.dispatch('task', blocking, { tries: 1, ...options });
    return { app, start, worker, light, heavy };
  }

  it.each([
    [REDIS, { spin: 4000 }],
    [POSTGRES, { spinAfter: 4000 }],
    [SQLITE, { spinAfter: 4000 }],
  ])('is left alone within its own timeout, and costs the other no try: %j %j', async (backend, blocking) => {
    const { app, light, heavy } = await sideBySide(backend, blocking);
    for (const { id } of [heavy, light]) expect(await app.result(id)).toBe('attempt 1');
  });

  it.each([[{ spin: 600_000 }], [{ spinAfter: 600_000 }]])('is named when it passes its own: %j', async (blocking) => {
    const { app, start, worker, light, heavy } = await sideBySide(REDIS, blocking, { timeout: '3s' });
    await worker.exit;
    expect([
      worker.output().includes(`past the timeout of task (${heavy.id})`),
      worker.output().includes(`(${light.id})`),
    ]).toEqual([true, false]);
    expect(await app.get(heavy.id)).toMatchObject({ state: 'failed', errors: [{ code: 'TIMEOUT' }] });
    await start('worker');
    expect(await app.result(light)).toBe('attempt 2');
  });

  it('has nobody blamed where it cannot be known, in a native call', async () => {
    const { app, start, worker, light, heavy } = await sideBySide(REDIS, { wait: 1, first: { execAfter: 6000 } });
    await worker.prints('not known');
    expect(worker.output()).not.toContain('past the timeout of');
    await start('worker');
    for (const { id } of [heavy, light]) await reaches(app, id, { state: 'finished', errors: [] });
  });
});

// Only root can give a process a PID namespace of its own.
it.runIf(process.platform === 'linux' && process.getuid() === 0)(
  'ends a hung worker that is process 1 of a container',
  async () => {
    const { app, command } = deployment(SQLITE.fresh());
    const { line, env } = command('start');
    await app.dispatch('task', { spin: 600_000 }, { timeout: '500ms', tries: 1 });
    const { stderr, timedOut } = await execa(
      'unshare',
      ['--pid', '--fork', '--kill-child', 'sh', '-c', `ulimit -c 0; exec ${line}`],
      { env, reject: false, timeout: 30_000, killSignal: 'SIGKILL' },
    );
    expect([stderr, timedOut]).toEqual([expect.stringContaining('Ending this process'), false]);
  },
);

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
