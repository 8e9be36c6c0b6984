import { Operation, operation } from '@operant/core';
import { createTestApp } from '@operant/testing';
import { expect, it } from 'vitest';
import { measureProcess, measureStore } from './metrics.ts';

it('counts what this process does, and what the store holds', async () => {
  const Flaky = operation({ name: 'flaky', backoff: 0 })(
    class extends Operation {
      run() {
        if (this.attempt === 1) throw new Error('The first try fails.');
      }
    },
  );
  const app = createTestApp({ operations: [Flaky] });
  const own = measureProcess(app);
  await app.dispatch(Flaky);
  await app.advance('1s');

  expect(await own.registry.metrics()).toContain('operant_failures_total{name="flaky",queue="default"} 1');
  expect(await own.registry.metrics()).toContain('operant_run_seconds_count{name="flaky",queue="default"} 2');
  expect(await (await measureStore(app, [], own.start)).metrics()).toContain(
    '{state="finished",name="flaky",queue="default"} 1',
  );
  await app.close();
});
