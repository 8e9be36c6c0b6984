import { setTimeout as sleep } from 'node:timers/promises';
import { startRedis } from '@operant/servers';
import { expect, it } from 'vitest';
import { countsReach, define, runningApp } from '../support/apps.ts';
import { owned, POSTGRES, SQLITE } from '../support/backends.ts';
import { pgPool, redisClient } from '../support/clients.ts';

const Task = define('task');
const onQueues = (count) => Array.from({ length: count }, (_, n) => ({ queue: `tenant-${n}` }));

it('on PostgreSQL alone, 200 queues take no more connections than one', async () => {
  const place = POSTGRES.fresh();
  const app = await runningApp({ ...place, store: `${place.store}?application_name=${place.namespace}` }, [Task]);
  await app.scheduleMany(Task, onQueues(200));
  await countsReach(app, { finished: 200 });
  const { rows } = await pgPool(place.store).query('SELECT query FROM pg_stat_activity WHERE application_name = $1', [
    place.namespace,
  ]);
  expect(rows.length).toBeLessThanOrEqual(9);
  expect(rows.filter(({ query }) => query.startsWith('LISTEN'))).toHaveLength(1);
});

it('on Redis, 2,000 queues take few connections, cost little while idle, and leave nothing when deleted', async () => {
  const { url } = await owned(startRedis());
  const redis = redisClient(url);
  const figure = async (name) => Number(new RegExp(`${name}:(\\d+)`).exec(await redis.info())[1]);
  const commandsInASecond = async () => {
    const before = await figure('total_commands_processed');
    await sleep(1000);
    return (await figure('total_commands_processed')) - before;
  };
  let runs = 0;
  const Brief = define('brief', { keep: 0, run: () => ++runs });
  const app = await runningApp({ store: url }, [Brief]);
  await app.scheduleMany(Brief, onQueues(2000));
  await expect.poll(() => runs).toBe(2000);
  // One is this test's, and one the heartbeat thread's if a busy machine has held the event loop up.
  expect(await figure('connected_clients')).toBeLessThanOrEqual(7);
  await expect.poll(commandsInASecond).toBeLessThan(100);
  await app.dispatch(Brief, undefined, { queue: 'tenant-1234' });
  await expect.poll(() => runs).toBe(2001);
  await countsReach(app, { running: 0 });

  await Promise.all(onQueues(2000).map(({ queue }) => app.queues.delete(queue)));
  await expect.poll(() => redis.keys('*tenant*')).toEqual([]);
  await expect.poll(async () => (await redis.hkeys('operant:{default}:totals')).length).toBe(0);
  await expect.poll(async () => (await app.status()).workers[0].queues).toEqual(['default']);
});

it('serves a queue that is used again just after it was deleted', async () => {
  const app = await runningApp({ ...SQLITE.fresh(), lease: '10m' }, [Task]);
  await app.result(await app.dispatch(Task, undefined, { queue: 'tenant' }));
  expect(await app.queues.delete('tenant')).toBe(1);
  await app.dispatch(Task, undefined, { queue: 'tenant' });
  await countsReach(app, { finished: 1 });
  // By now the worker has read which queues there are.
  await sleep(1200);
  expect((await app.status()).workers[0].queues).toContain('tenant');
});
