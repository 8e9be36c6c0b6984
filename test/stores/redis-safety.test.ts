/** A Redis that can lose its data, has lost it, or is nearly full. */
import { join } from 'node:path';
import { startRedis } from '@operant/servers';
import { expect, inject, it, onTestFinished, vi } from 'vitest';
import { appOn, define, payloads, runningApp } from '../support/apps.ts';
import { folder, owned, SQLITE } from '../support/backends.ts';
import { clientOn, redisClient } from '../support/clients.ts';

const Task = define('task');

it('refuses a Redis with no append-only file and no replica in production, and names it once elsewhere', async () => {
  const { url: store, port } = await owned(startRedis());
  const app = await runningApp({ store }, [Task]);
  await app.result(await app.dispatch(Task));
  expect(app.logger.lines.filter(({ level }) => level === 'warn')).toMatchObject([
    { message: expect.stringContaining('appendonly yes') },
  ]);

  vi.stubEnv('NODE_ENV', 'production');
  onTestFinished(() => void vi.unstubAllEnvs());
  const refusal = { code: 'UNSAFE_STORE', message: expect.stringContaining('acceptDataLoss') };
  await expect(appOn({ store }, [Task]).dispatch(Task)).rejects.toMatchObject(refusal);
  await expect(appOn({ store }, [Task]).worker().start()).rejects.toMatchObject(refusal);
  await expect(clientOn({ store }).counts()).rejects.toMatchObject(refusal);

  const works = async (place) => (await appOn(place, [Task]).dispatch(Task)).state === 'scheduled';
  expect(await works({ store, acceptDataLoss: true })).toBe(true);
  const onSql = await runningApp({ store: inject('postgres'), transport: store, namespace: `r${port}` }, [Task]);
  await onSql.result(await onSql.dispatch(Task));
  await redisClient(store).config('SET', 'appendonly', 'yes');
  expect(await works({ store })).toBe(true);
  await redisClient(store).config('SET', 'appendonly', 'no');
  await owned(startRedis([`replicaof 127.0.0.1 ${port}`]));
  await expect.poll(() => works({ store })).toBe(true);
});

it("stores the classes' schedules again after a flush, and says what happened", async () => {
  const { url: store } = await owned(startRedis());
  const ticks = [];
  const app = await runningApp({ store, lease: '1s' }, [
    define('tick', { cron: '* * * * * *', run: (op) => ticks.push(op.tick) }),
  ]);
  await expect.poll(() => ticks.length).toBeGreaterThan(0);
  await redisClient(store).flushall();
  const flushedAt = Date.now();
  await expect.poll(() => ticks.filter((tick) => tick > flushedAt).length).toBeGreaterThan(0);
  expect(app.logger.text().match(/The store has been emptied/g)).toHaveLength(1);
});

it('checks for room before an import, and its estimate is enough', async () => {
  const [source, file] = [appOn(SQLITE.fresh(), [Task]), join(folder(), 'all.jsonl')];
  await source.scheduleMany(
    Task,
    payloads(10_000).map((item) => ({ ...item, at: '1h', key: item.payload, tags: ['a', `user:${item.payload}`] })),
  );
  await source.export(file);
  const { url: store } = await owned(startRedis(['maxmemory 5mb']));
  const [app, redis] = [appOn({ store }, [Task]), redisClient(store)];
  const { message } = await app.import(file).catch((error) => error);
  expect([message, (await app.counts()).scheduled]).toEqual([expect.stringContaining('Nothing was changed'), 0]);
  const [needed, free] = message.match(/\d+(?= MB)/g).map(Number);
  await redis.config('SET', 'maxmemory', `${5 + needed - free + 1}mb`);
  expect(await app.import(file)).toMatchObject({ operations: 10_000 });
  expect((await app.dispatch(Task)).state).toBe('scheduled');
});
