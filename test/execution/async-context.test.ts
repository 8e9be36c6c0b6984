import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { appOn, countsReach, define, payloads } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';
import { project } from '../support/projects.ts';

describe.each(BACKENDS)('async context on $name', (backend) => {
  it('comes into no run, hook or listener from another, or from the request that started them', async () => {
    const storage = new AsyncLocalStorage();
    const [inherited, forgotten] = [[], []];
    const enter = (name) => {
      if (storage.getStore()) inherited.push(`${name} saw ${storage.getStore()}`);
      storage.enterWith(name);
    };
    const Brief = define('brief', { queue: () => enter('hook'), run: () => enter('brief') });
    const Long = define('long', {
      run: async (op) => {
        enter(op.id);
        await sleep(1);
        await op.step('a', () => op.app.dispatchNow(Brief));
        if (storage.getStore() !== op.id) forgotten.push(op.id);
      },
    });
    const app = appOn(backend.fresh(), [Brief, Long]);
    for (const event of ['scheduled', 'queued', 'started', 'finished']) {
      app.on(event, () => enter(`${event} listener`));
      app.on(event, () => enter(`second ${event} listener`));
    }
    await storage.run('request', async () => {
      await Promise.all([app.scheduleMany(Brief, payloads(300)), app.scheduleMany(Long, payloads(20))]);
      await app.dispatchNow(Brief);
      await Promise.all([app.operator().start(), app.worker({ concurrency: 3 }).start()]);
      await app.dispatch(Brief);
      expect(storage.getStore()).toBe('request');
    });
    await countsReach(app, { finished: 342 });
    expect([inherited, forgotten]).toEqual([[], []]);
  });
});

it('keeps from runs the request in which the package was first loaded', async () => {
  const { node } = project({
    'main.cjs': `
      const storage = new (require('node:async_hooks').AsyncLocalStorage)();
      storage.run('request', async () => {
        const { createOperant, Operation, operation } = require('operant');
        const Look = operation({ name: 'look' })(class extends Operation { run() { return storage.getStore() ?? 'none'; } });
        const app = createOperant({ operations: [Look], store: 'sqlite:test.db' });
        await Promise.all([app.operator().start(), app.worker().start()]);
        console.log(await app.result(await app.dispatch(Look)));
        await app.close();
      });`,
  });
  expect((await node(['main.cjs']).exit).stdout).toBe('none');
});
