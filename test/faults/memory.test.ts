import { join } from 'node:path';
import { expect, it } from 'vitest';
import { BACKENDS } from '../support/backends.ts';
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
