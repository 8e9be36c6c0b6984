import { expect, it } from 'vitest';
import { SQLITE } from '../support/backends.ts';
import { deployment } from '../support/processes.ts';

it('pauses, runs and resumes a schedule, and shows the statistics of its run', async () => {
  const { app, cli } = deployment(SQLITE.fresh());
  await app.repeat('task', { key: 'acme', cron: '0 0 29 2 *' });
  expect((await cli('schedules', 'pause', 'task', '--key', 'acme')).stdout).toContain('Paused');
  expect((await cli('schedules')).stdout).toMatch(/acme .* paused/);
  const id = (await cli('schedules', 'run', 'task', '--key', 'acme')).stdout.trim();
  await cli('start', '--until-empty');
  expect(await app.get(id)).toMatchObject({ state: 'finished' });
  expect((await cli('stats', '--name', 'task')).stdout).toMatch(/NAME +FINISHED.*\ntask +1 +0 +1 +0 +[\d.]+m?s/);
  expect((await cli('schedules', 'resume', 'task', '--key', 'acme')).stdout).toContain('Resumed');
});
