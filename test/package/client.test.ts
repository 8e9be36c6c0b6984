import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { contract, createOperant, Operation, operation } from 'operant';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { runningApp } from '../support/apps.ts';
import { POSTGRES, REDIS, SQLITE } from '../support/backends.ts';
import { project } from '../support/projects.ts';

const DRIVERS = { redis: 'ioredis', postgres: 'pg', sqlite: 'better-sqlite3' };

describe('a producer that only schedules', () => {
  const Double = contract({ name: 'double', queue: 'sums', payload: z.object({ n: z.number() }) });

  it.each([
    ['redis', REDIS],
    ['postgres', POSTGRES],
    ['sqlite', SQLITE],
  ])('bundles with no worker code, container or driver but %s, and runs', async (driver, backend) => {
    const place = backend.fresh();
    const { root, node } = project({
      'web.ts': `
        import { contract, createClient } from 'operant/client';
        import { ${driver} } from 'operant/client/${driver}';
        import { z } from 'zod';
        const Double = contract({ name: 'double', queue: 'sums', payload: z.object({ n: z.number() }) }).returning<number>();
        const client = createClient({ store: ${driver}(${JSON.stringify(place.store)}), namespace: '${place.namespace}' });
        client.dispatch(Double, { n: 21 }).then(client.result.bind(client)).then(console.log).finally(() => client.close());`,
    });
    const outfile = join(root, 'web.cjs');
    // A native addon cannot be bundled.
    const { metafile } = await build({
      entryPoints: [join(root, 'web.ts')],
      outfile,
      bundle: true,
      minify: true,
      platform: 'node',
      metafile: true,
      external: ['better-sqlite3'],
      logLevel: 'error',
    });
    const [{ inputs, imports }] = Object.values(metafile.outputs);
    const packages = [
      ...Object.keys(inputs).map((path) => /node_modules\/([^/]+)/.exec(path)?.[1]),
      ...imports.map(({ path }) => path),
    ];
    const unwanted = [
      'bullmq',
      'tsyringe',
      'reflect-metadata',
      'pino',

      'node:worker_threads',
      ...Object.values(DRIVERS).filter((name) => name !== DRIVERS[driver]),
    ];
    expect(unwanted.filter((name) => packages.includes(name))).toEqual([]);
    expect(readFileSync(outfile, 'utf8')).not.toMatch(/take jobs from queue|queue due operations|renew the lease/);

    const Worker = operation(Double)(
      class extends Operation {
        run() {
          return this.payload.n * 2;
        }
      },
    );
    await runningApp(place, [Worker]);
    expect(await node([outfile]).exit).toMatchObject({ exitCode: 0, stdout: '42' });
  });

  it('has a contract that no worker may list', () => {
    expect(() => createOperant({ operations: [Double] })).toThrow('cannot run');
  });
});
