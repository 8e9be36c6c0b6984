import { startPostgres, startRedis } from '@operant/servers';
import { describe, expect, it } from 'vitest';
import { reaches } from '../support/apps.ts';
import { BACKENDS, owned } from '../support/backends.ts';
import { deployment, ROOT, spawnNode } from '../support/processes.ts';

describe.each(BACKENDS)('shutting down on $name', (backend) => {
  it('lets a run finish under its lease, and exits with 0', async () => {
    const { app, start, sees, events } = deployment(backend.fresh());
    const [worker] = await Promise.all(['worker', 'operator'].map((command) => start(command)));
    const { id } = await app.dispatch('task', { wait: 3500 });
    await sees('run');
    worker.signal('SIGTERM');
    expect((await worker.exit).exitCode).toBe(0);
    expect(await app.get(id)).toMatchObject({ state: 'finished', attempts: 1 });
    expect([events('run').length, (await app.status()).workers]).toEqual([1, []]);
  });

  it('gives up a run that outlasts the grace, which runs again with no try lost', async () => {
    const { app, start, sees } = deployment(backend.fresh(), { lease: '1h' });
    const first = await start(['start', '--grace', '100ms']);
    const { id } = await app.dispatch('task', { first: { until: '/never' } }, { tries: 1 });
    await sees('run');
    first.signal('SIGINT');
    expect((await first.exit).exitCode).toBe(0);
    await start('start');
    await reaches(app, id, { state: 'finished', attempts: 2, errors: [] });
  });

  it('leaves nothing that keeps the process alive after close()', async () => {
    const program = `
      import app from './test/fixtures/operant.config.mjs';
      await Promise.all([app.operator().start(), app.worker().start()]);
      await app.result(await app.dispatch('task'));
      await app.dispatchNow('task');
      await app.close();
      setTimeout(() => { console.log(process.getActiveResourcesInfo()); process.exit(1); }, 4000).unref();`;
    const { exit } = spawnNode(['--input-type=module', '-e', program], {
      cwd: ROOT,
      env: { SETTINGS: JSON.stringify(backend.fresh()) },
    });
    expect(await exit).toMatchObject({ exitCode: 0, stdout: '', stderr: '' });
  });
});

describe.each([
  { name: 'Redis', start: startRedis },
  { name: 'PostgreSQL', start: startPostgres },
])('shutting down with $name gone', ({ start: startServer }) => {
  it('does not wait for it', async () => {
    const server = await owned(startServer());
    const { app, start, sees } = deployment({ store: server.url });
    const both = await start(['start', '--grace', '500ms']);
    await app.dispatch('task', { wait: 600_000 });
    await sees('run');
    await server.kill();
    both.signal('SIGTERM');
    expect((await both.exit).exitCode).toBe(0);
  });
});
