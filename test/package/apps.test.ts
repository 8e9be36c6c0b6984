import { join } from 'node:path';
import { DURABLE, startRedis } from '@operant/servers';
import { describe, expect, it } from 'vitest';
import { owned, SQLITE } from '../support/backends.ts';
import { ROOT, spawnNode } from '../support/processes.ts';

const run = (app, args, env = {}) =>
  spawnNode(['--import', '@oxc-node/core/register', 'src/main.ts', ...args], { cwd: join(ROOT, 'apps', app), env })
    .exit;

describe('the example', () => {
  it.each([
    ['SQLite', async () => SQLITE.fresh().store],
    ['Redis', async () => (await owned(startRedis(DURABLE))).url],
  ])('runs to its summary on %s', async (_, store) => {
    const { exitCode, stdout, stderr } = await run('example', [], { OPERANT_STORE: await store() });
    expect([exitCode, stderr]).toEqual([0, '']);
    expect(stdout).toMatch(
      /will be tried again[\s\S]*shipped as TRACK-1041[\s\S]*3 of 3 invoices paid[\s\S]*10 finished, 2 canceled, 0 failed/,
    );
  });
});

describe('a short chaos run', () => {
  it.each(['redis', 'redis-cluster', 'postgres+redis', 'postgres', 'sqlite'])(
    'holds on %s',
    { timeout: 180_000 },
    async (backend) => {
      const { exitCode, stdout, stderr } = await run('chaos', [
        '--backend',
        backend,
        '--operations',
        '3000',
        '--faults',
        '9',
      ]);
      expect([exitCode, stderr, stdout]).toEqual([
        0,
        '',
        expect.stringContaining('0 lost, 0 stranded, 0 early, 0 without their hook'),
      ]);
    },
  );
});
