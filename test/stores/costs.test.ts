/** What must not grow with the history, with the options in use, or with another tenant's work. Nothing here is timed. */
import { statSync } from 'node:fs';
import { startRedis } from '@operant/servers';
import { describe, expect, it } from 'vitest';
import { appOn, countsReach, define, payloads, runningApp } from '../support/apps.ts';
import { BACKENDS, owned, SQLITE } from '../support/backends.ts';
import { redisClient } from '../support/clients.ts';

describe.each(BACKENDS)('on $name', (backend) => {
  it('operations that each have a retention and a priority of their own are run, listed and pruned', async () => {
    const Task = define('task', { keep: 0 });
    const app = appOn(backend.fresh(), [Task]);
    const items = payloads(8500).map(({ payload: n }) => ({ key: n, uniqueFor: n + 1, priority: (n % 2001) - 1000 }));
    await app.scheduleMany(Task, items);
    expect((await app.list({ limit: 100 })).items).toHaveLength(100);
    expect(await app.histogram({ state: 'scheduled', from: new Date(0), step: '100y', buckets: 1 })).toEqual([8500]);
    await Promise.all([app.operator().start(), app.worker({ concurrency: 100 }).start()]);
    await countsReach(app, { scheduled: 0, queued: 0, running: 0, finished: 0 });
  });

  it("a tenant's operation does not wait for the Operator to get through the bursts before and after it", async () => {
    let [hooks, hooksBefore] = [0, undefined];
    const queue = ({ payload }) => {
      if (payload === 'small') hooksBefore = hooks;
      hooks++;
    };
    const Webhook = define('webhook', { limit: { by: (tenant) => tenant, concurrency: 1 }, queue });
    const app = appOn(backend.fresh(), [Webhook]);
    const burst = (tenant) => Array.from({ length: 6000 }, () => ({ payload: tenant }));
    await app.scheduleMany(Webhook, [...burst('a'), ...burst('z'), { payload: 'small' }, ...burst('a')]);
    await app.operator().start();
    await expect.poll(() => hooksBefore).toBeLessThan(2000);
  });
});

it('a try moves as many bytes after twenty others as after one', async () => {
  const { url } = await owned(startRedis());
  const redis = redisClient(url);
  const run = (op) => {
    op.logger.info('x'.repeat(500));
    throw new Error('y'.repeat(7000));
  };
  const Failing = define('failing', { tries: 25, backoff: 0, run });
  const app = appOn({ store: url }, [Failing]);
  const [{ id }] = await app.scheduleMany(Failing, payloads(20));
  const traffic = async () =>
    [...(await redis.info('stats')).matchAll(/total_net_(?:in|out)put_bytes:(\d+)/g)].reduce(
      (sum, [, n]) => sum + Number(n),
      0,
    );
  const costs = [];
  while (costs.length < 25) {
    const before = await traffic();
    await app.operator().queue();
    const worker = app.worker({ maxOperations: 20 });
    await worker.start().then(() => worker.done);
    costs.push((await traffic()) - before);
  }
  expect(costs[23] / costs[1]).toBeLessThan(1.1);
  const { errors, logs } = await app.get(id);
  expect([errors.length, logs.length]).toEqual([25, 25]);
});

it('listeners and watchers still see the errors of earlier attempts', async () => {
  const Failing = define('failing', { tries: 3, backoff: 0, run: (op) => Promise.reject(new Error(`${op.attempt}`)) });
  const app = await runningApp(SQLITE.fresh(), [Failing]);
  const messagesOf = ({ errors }) => errors.map(({ message }) => message);
  let watched;
  for await (watched of app.watch((await app.dispatch(Failing)).id));
  expect(messagesOf(watched)).toEqual(['1', '2', '3']);

  const heard = (options) => new Promise((resolve) => app.on('failed', resolve, options));
  expect(messagesOf((await Promise.all([heard({ history: false }), app.dispatch(Failing)]))[0])).toEqual(['3']);
  expect(messagesOf((await Promise.all([heard(), app.dispatch(Failing)]))[0])).toEqual(['1', '2', '3']);
});

it("SQLite's log stays small through a backlog", async () => {
  const place = SQLITE.fresh();
  let largest = 0;
  const run = ({ payload }) => {
    if (payload % 100 === 0) largest = Math.max(largest, statSync(`${place.store.slice('sqlite:'.length)}-wal`).size);
  };
  const Task = define('task', { run });
  const app = await runningApp(place, [Task], {}, { concurrency: 100 });
  await app.scheduleMany(Task, payloads(20_000));
  await countsReach(app, { finished: 20_000 });
  expect(largest).toBeLessThan(7_000_000);
});
