import { startPostgres } from '@operant/servers';
import { execa } from 'execa';
import { describe, expect, inject, it } from 'vitest';
import { freshNamespace, owned, SQLITE } from '../support/backends.ts';
import { deployment } from '../support/processes.ts';

/** The environment in which a program's clock is a day ahead. Debian's Redis does not start in it. */
async function dayAhead() {
  const { stdout } = await execa('faketime', ['-m', '-f', '+1d', 'env']);
  const lines = stdout.split('\n').filter((line) => /^(LD_PRELOAD|DYLD_\w+|FAKETIME)=/.test(line));
  return { ...Object.fromEntries(lines.map((line) => line.split('='))), FAKETIME_DONT_FAKE_MONOTONIC: '1' };
}

describe.each([
  ['SQLite', async () => ({ place: SQLITE.fresh(), env: await dayAhead(), putRight: () => {} })],
  [
    'PostgreSQL',
    async () => {
      const server = await owned(startPostgres(['fsync=off']));
      const restart = (env) => server.kill().then(() => server.start(env));
      await restart(await dayAhead());
      return {
        place: { store: server.url, transport: inject('redis'), namespace: freshNamespace() },
        env: {},
        putRight: restart,
      };
    },
  ],
])('after the clock of %s was a day ahead', (_, setUp) => {
  it('doctor names the silent schedule, and an Operator makes it tick again, though a run of it crashed', async () => {
    const { place, env, putRight } = await setUp();
    const ahead = deployment(place);
    const before = await ahead.start('start', { ...env, REPEAT: JSON.stringify({ wait: 600_000 }) });
    await ahead.sees('run');
    before.signal('SIGKILL');
    await before.exit;
    await putRight();

    const { app, start } = deployment(place);
    const finding = { check: 'schedules', level: 'problem', message: expect.stringContaining('clock was ahead') };
    expect(await app.doctor()).toContainEqual(expect.objectContaining(finding));
    await start('operator');
    const today = { to: 'in 1h' };
    await expect.poll(async () => (await app.counts(today)).queued).toBe(1);
    expect(await app.doctor()).not.toContainEqual(expect.objectContaining(finding));
  });
});
