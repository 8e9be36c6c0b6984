import { join } from 'node:path';
import { expect, it } from 'vitest';
import { BACKENDS, SQLITE } from '../support/backends.ts';
import { ROOT, spawnNode } from '../support/processes.ts';

it.each(BACKENDS)(
  'reads records of 1 MB on $name, with a heap that cannot hold them all',
  { timeout: 180_000 },
  async (backend) => {
    const { stdout, stderr } = await spawnNode(
      ['--max-old-space-size=110', join(ROOT, 'test/fixtures/large-records.mjs')],
      {
        env: { SETTINGS: JSON.stringify(backend.fresh()) },
      },
    ).exit;
    expect([stdout.split('\n'), stderr]).toEqual([
      ['scheduled', 'schedules', 'queued', 'failed', 'results', 'steps'],
      '',
    ]);
  },
);

it.each(['scheduleMany', 'callMany'])(
  'takes 250,000 items in %s, with a heap of 256 MB',
  { timeout: 180_000 },
  async (method) => {
    const args = ['--max-old-space-size=256', join(ROOT, 'test/fixtures/long-lists.mjs'), method];
    const { stdout, stderr } = await spawnNode(args, { env: { SETTINGS: JSON.stringify(SQLITE.fresh()) } }).exit;
    expect([stdout, stderr]).toEqual(['250000', '']);
  },
);
