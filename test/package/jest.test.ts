import { join } from 'node:path';
import { expect, it } from 'vitest';
import { ROOT } from '../support/processes.ts';
import { project } from '../support/projects.ts';

const SUITE = `
  const { Operation, operation, use } = require('operant');
  const { createTestApp } = require('operant/testing');
  class Prices { of(n) { return n * 2; } }
  const Child = operation({ name: 'child', key: (n) => n, limit: { concurrency: 1 } })(class extends Operation {
    prices = use(Prices);
    async run() { await this.progress(1); return this.step('price', () => this.prices.of(this.payload)); }
  });
  const Parent = operation({ name: 'parent' })(class extends Operation {
    async run() {
      const first = await this.app.dispatch(Child, 1);
      return this.app.result(await this.app.dispatch(Child, 2, { after: first }));
    }
  });
  const Hangs = operation({ name: 'hangs', timeout: 50, tries: 1 })(class extends Operation { run() { return new Promise(() => {}); } });
  const operations = [Child, Parent, Hangs];

  test('runs', async () => {
    const app = createTestApp({ operations });
    const record = await app.schedule(Parent, '1h');
    const early = app.result(record);
    await app.advance('1h');
    expect([await early, await app.dispatchNow(Child, 3)]).toEqual([4, 6]);
    await app.dispatch(Hangs);
    await expect(app.drain()).rejects.toThrow('timed out');
  });
  test('says that nobody drains', async () => {
    const app = createTestApp({ operations });
    await expect(app.result(await app.dispatch(Child, 1))).rejects.toThrow('Call drain()');
  });`;

it('runs the test kit in stock Jest, with real timers and with fake ones from before or after it loads', async () => {
  const { node } = project({
    'package.json': {},
    'real.test.js': SUITE,
    'fake-later.test.js': `beforeEach(() => jest.useFakeTimers()); ${SUITE}`,
    'fake-first.test.js': `jest.useFakeTimers(); ${SUITE}`,
    // A linked package is outside node_modules, where Jest would transform it. An installed one is not.
    'jest.config.json': { transformIgnorePatterns: ['/node_modules/', '/dist/'] },
  });
  const { stderr } = await node([join(ROOT, 'node_modules/jest/bin/jest.js'), '--runInBand', '--no-cache']).exit;
  expect(stderr).toMatch(/Tests: +6 passed, 6 total/);
  expect(stderr).not.toContain('did not exit');
});
