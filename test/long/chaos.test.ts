import { describe, expect, it } from 'vitest';
import { runApp } from '../support/processes.ts';

describe('a short chaos run', () => {
  it.each(['redis', 'redis-cluster', 'postgres+redis', 'postgres', 'sqlite'])(
    'holds on %s',
    { timeout: 180_000 },
    async (backend) => {
      const { exitCode, stdout, stderr } = await runApp('chaos', [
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
