import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startRedis } from '@operant/servers';
import { Queue } from 'bullmq';
import { execa } from 'execa';
import { describe, expect, inject, it, onTestFinished } from 'vitest';
import { appOn, countsReach, define, payloads, runningApp } from '../support/apps.ts';
import { folder, freshNamespace, owned, REDIS } from '../support/backends.ts';
import { redisClient } from '../support/clients.ts';
import { readPage } from '../support/docs.ts';
import { deployment } from '../support/processes.ts';

const Task = define('task', { run: (op) => op.payload });

describe('the Redis store', () => {
  it('refuses a server that can evict its keys, and takes one that cannot', async () => {
    const server = await owned(startRedis(['maxmemory-policy allkeys-lru']));
    const app = appOn({ store: server.url }, [Task]);
    await expect(app.dispatch(Task)).rejects.toMatchObject({
      code: 'UNSAFE_STORE',
      message: expect.stringContaining('maxmemory-policy allkeys-lru'),
    });
    await expect(app.worker().start()).rejects.toThrow('noeviction');
    await redisClient(server.url).config('SET', 'maxmemory-policy', 'volatile-lru');
    expect((await app.dispatch(Task)).state).toBe('scheduled');
  });

  it.each([
    ['renames INFO and CONFIG away', ['rename-command INFO ""', 'rename-command CONFIG ""'], ''],
    [
      'gives its user only our keys, no channels and nothing dangerous',
      ['user default off', 'user app on >pw ~operant:* resetchannels +@all -@dangerous'],
      'app:pw@',
    ],
  ])('works on a server that %s', async (_, settings, login) => {
    const server = await owned(startRedis(settings));
    const app = await runningApp({ store: server.url.replace('//', `//${login}`) }, [Task]);
    expect(await app.result(await app.dispatch(Task, 1))).toBe(1);
    expect(await app.doctor()).toContainEqual(expect.objectContaining({ message: 'The server hides its settings.' }));
  });

  it("starts with the manual's ACL line where users get all channels by default, as in Redis 6.2", async () => {
    const line = /^user app .*$/m.exec(readPage('docs/reference/redis.md'))[0];
    const server = await owned(startRedis(['acl-pubsub-default allchannels', 'user default off', line]));
    const app = await runningApp({ store: server.url.replace('//', '//app:password@') }, [Task]);
    expect(await app.result(await app.dispatch(Task, 1))).toBe(1);
  });

  it('takes TLS, user, password and database from the URL, for store and transport alike', async () => {
    const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(folder(), name));
    await execa('openssl', [
      'req',
      '-x509',
      '-newkey',
      'rsa:2048',
      '-nodes',
      '-days',
      '2',
      '-subj',
      '/CN=test',
      '-addext',
      'subjectAltName=IP:127.0.0.1',
      '-keyout',
      key,
      '-out',
      cert,
    ]);
    const server = await owned(
      startRedis([
        'port 0',
        'tls-port PORT',
        `tls-cert-file ${cert}`,
        `tls-key-file ${key}`,
        'tls-auth-clients no',
        'user default off',
        'user app on >p@ss/ ~* &* +@all',
      ]),
    );
    const { spawn, start, cli } = deployment({ store: `REDISS://app:p%40ss%2F@127.0.0.1:${server.port}/3` });
    expect((await cli('status')).stderr).toMatch(/certificate.*NODE_EXTRA_CA_CERTS/);
    const both = await start('start', { NODE_EXTRA_CA_CERTS: cert });
    await spawn(['dispatch', 'task'], { NODE_EXTRA_CA_CERTS: cert }).exit;
    await both.prints('task finished');

    const options = {
      port: server.port,
      host: '127.0.0.1',
      username: 'app',
      password: 'p@ss/',
      db: 3,
      tls: { ca: readFileSync(cert) },
    };
    expect(await appOn({ store: options }, [Task]).counts()).toMatchObject({ finished: 1 });
    expect((await redisClient(options).info('keyspace')).match(/db\d+/g)).toEqual(['db3']);
  });

  it('refuses a database number that the server lacks', async () => {
    await expect(appOn({ store: `${inject('redis')}/99` }, [Task]).dispatch(Task)).rejects.toThrow('no such database');
  });

  it('refuses a newer format', async () => {
    const place = REDIS.fresh();
    await redisClient(place.store).set(`operant:{${place.namespace}}:format`, 99);
    await expect(appOn(place, [Task]).counts()).rejects.toMatchObject({ code: 'NEWER_FORMAT' });
  });

  it('refuses new operations when it is full, and still finishes those that it has', async () => {
    const server = await owned(startRedis());
    const transport = inject('redis');
    const app = appOn({ store: server.url, transport, namespace: freshNamespace() }, [Task]);
    await app.scheduleMany(Task, payloads(300));
    await redisClient(server.url).config('SET', 'maxmemory', '1');
    await expect(app.dispatch(Task)).rejects.toThrow('OOM');
    await Promise.all([app.operator().start(), app.worker().start()]);
    await countsReach(app, { finished: 300, scheduled: 0 });
  });
});

describe('BullMQ on Redis', () => {
  it('shows an ordinary job named after the class, packs a backlog, and keeps nothing afterwards', async () => {
    const place = REDIS.fresh();
    const Brief = define('user.welcome', { keep: 0 });
    const app = appOn(place, [Brief]);
    const queue = new Queue('default', {
      connection: { url: place.store },
      prefix: `operant:{${place.namespace}}:bull`,
    });
    onTestFinished(() => queue.close());
    const records = await app.scheduleMany(Brief, payloads(3));
    await app.operator().queue();
    expect(await queue.getJobs('prioritized', 0, -1, true)).toMatchObject(
      records.map(({ id }) => ({ name: 'user.welcome', data: { ids: [id] } })),
    );

    await app.scheduleMany(Brief, payloads(5000));
    await app.operator().queue();
    expect(await queue.count()).toSatisfy((jobs) => jobs >= 100 && jobs < 1000);

    await queue.add('foreign', { something: 'else' });
    await Promise.all([app.operator().start(), app.worker().start()]);
    const redis = redisClient(place.store);
    const leftovers = async () =>
      (await redis.keys(`*${place.namespace}*`)).filter((key) =>
        /:(body|state|entries:job|lane:.*|j\w{22})$/.test(key),
      );
    await expect.poll(leftovers).toEqual([]);
    expect(await queue.getJobCountByTypes('prioritized', 'waiting', 'active', 'failed')).toBe(0);
  });

  it('carries a queue on a connection of its own', async () => {
    const other = await owned(startRedis());
    const place = { ...REDIS.fresh(), connections: { bulk: other.url }, queues: { reports: { connection: 'bulk' } } };
    const app = appOn(place, [Task]);
    await app.scheduleMany(Task, [{}, { queue: 'reports' }]);
    await app.operator().queue();
    const queuesOn = async (url) =>
      (await redisClient(url).keys(`*${place.namespace}*:prioritized`)).map((key) => key.split(':').at(-2));
    expect([await queuesOn(place.store), await queuesOn(other.url)]).toEqual([['default'], ['reports']]);
    // The worker is in an app of its own, or it would be given its jobs in memory.
    await Promise.all([app.operator().start(), appOn(place, [Task]).worker().start()]);
    await countsReach(app, { finished: 2 });

    await other.kill();
    await app.dispatch(Task, 1, { queue: 'reports' });
    await countsReach(app, { queued: 1 });
    expect(await app.result(await app.dispatch(Task, 2))).toBe(2);
    await other.start();
    await countsReach(app, { finished: 4 });
  });
});

it('goes on past operations that were deleted by hand', async () => {
  const place = REDIS.fresh();
  const [app, redis] = [appOn(place, [define('task')]), redisClient(place.store)];
  const [withoutBody, withoutHead, whole] = await app.scheduleMany('task', [{}, { key: 'k', at: '1h' }, {}]);
  await redis.hdel(`operant:{${place.namespace}}:bodies`, withoutBody.id);
  await app.hold(withoutHead.id);
  await redis.hdel(`operant:{${place.namespace}}:heads`, withoutHead.id);
  expect(await app.operator().queue()).toMatchObject({ queued: 1 });
  expect((await app.get(whole.id)).state).toBe('queued');
  expect(await app.get(withoutHead.id)).toBeUndefined();
});
