import { DURABLE, startRedis } from '@operant/servers';
import { describe, expect, it } from 'vitest';
import { owned, SQLITE } from '../support/backends.ts';
import { runApp } from '../support/processes.ts';

describe('the example', () => {
  it.each([
    ['SQLite', async () => SQLITE.fresh().store],
    ['Redis', async () => (await owned(startRedis(DURABLE))).url],
  ])('runs to its summary on %s', async (_, store) => {
    const { exitCode, stdout, stderr } = await runApp('example', [], { OPERANT_STORE: await store() });
    expect([exitCode, stderr]).toEqual([0, '']);
    expect(stdout).toMatch(
      /will be tried again[\s\S]*shipped as TRACK-1041[\s\S]*3 of 3 invoices paid[\s\S]*10 finished, 2 canceled, 0 failed/,
    );
  });
});
