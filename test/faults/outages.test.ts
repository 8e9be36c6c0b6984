import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { DURABLE, freePort, Relay, startPostgres, startRedis } from '@operant/servers';
import { Redis } from 'ioredis';
import { describe, expect, inject, it, onTestFinished } from 'vitest';
import { appOn, countsReach, define, payloads, runningApp } from '../support/apps.ts';
import { freshNamespace, owned } from '../support/backends.ts';
import { redisClient } from '../support/clients.ts';
import { deployment } from '../support/processes.ts';

const SERVERS = [
  {
    name: 'Redis',
    start: () => startRedis([...DURABLE, 'requirepass hunter2']),
    login: (url) => url.replace('//', '//:hunter2@'),
  },
  { name: 'PostgreSQL', start: () => startPostgres(), login: (url) => url },
];

describe.each(SERVERS)('an outage of $name', ({ start: startServer, login }) => {
  it('of 15 s is ridden out by the same processes, and counts as no crash', async () => {
    const server = await owned(startServer());
    const { app, start, spawn, sees, events } = deployment({ store: login(server.url) }, { lease: '3s' });
    await Promise.all([start('operator'), start(['worker', '--concurrency', '100'])]);
    await app.scheduleMany(
      'task',
      Array.from({ length: 100 }, (_, n) => ({ payload: { wait: n % 2 ? 3000 : 22_000 } })),
    );
    const elsewhere = await app.dispatch('greet', { name: 'A' }, { queue: 'other', priority: -1 });
    await sees('run', 100);
    await server.kill();
    const latecomer = spawn(['worker', '--queues', 'other']);
    await sleep(15_000);
    await server.start();
    await countsReach(app, { finished: 101 });
    await app.result(await app.dispatch('greet', { name: 'B' }, { queue: 'other' }));
    await latecomer.prints('Connected.');
    expect([events('hook').length, events('run').length]).toEqual([100, 100]);
    expect((await app.get(elsewhere.id)).attempts).toBe(1);
  });

  it('or a wrong password is an error that names the cause and not the password', async () => {
    const server = await owned(startServer());
    const url = new URL(login(server.url));
    const withPassword = (password, port) => Object.assign(new URL(url), { password, port }).href;
    const cases = [
      [withPassword('wrong-secret', url.port), 'ACCESS_DENIED', /denied access/],
      [withPassword('wrong-secret', await freePort()), 'UNAVAILABLE', /Cannot reach .*127\.0\.0\.1.*ECONNREFUSED/],
    ];
    for (const [store, code, message] of cases) {
      const { app, cli } = deployment({ store });
      const error = await app.dispatch('task').catch((thrown) => thrown);
      expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
      const { exitCode, stderr } = await cli('status');
      expect([exitCode, stderr]).toEqual([1, `error: ${error.message}`]);
      expect(inspect(error, { depth: 9, showHidden: true })).not.toContain('wrong-secret');
    }
    expect((await deployment({ store: cases[0][0] }).cli('worker')).exitCode).toBe(1);
  });

  it('in the middle of a write gives the id, with which the call is safe to repeat', async () => {
    const server = await owned(startServer());
    const Task = define('task');
    const app = appOn({ store: login(server.url) }, [Task]);
    await app.counts();
    await server.kill();
    const error = await app.dispatch(Task, 1).catch((thrown) => thrown);
    expect(error).toMatchObject({
      code: 'UNAVAILABLE',
      message: expect.stringContaining(`may be stored, with the id ${error.id}`),
    });
    await server.start();
    await app.dispatch(Task, 1, { id: error.id });
    expect(await app.counts()).toMatchObject({ scheduled: 1 });
  });
});

describe('a call rides out', () => {
  const Task = define('task');

  it('a Redis that is loading its data, on an old connection and on a new one', async () => {
    const server = await owned(startRedis(['key-load-delay 1000', 'loading-process-events-interval-bytes 1024']));
    const [app, redis] = [appOn({ store: server.url }, [Task]), redisClient(server.url)];
    await app.dispatch(Task);
    await redis.mset(Array.from({ length: 1500 }, (_, n) => [`filler-${n}`, randomBytes(100)]).flat());
    await redis.save();
    await server.kill();
    const starting = server.start();
    const early = app.dispatch(Task);
    const probe = redisClient({ port: server.port, host: '127.0.0.1', enableReadyCheck: false });
    await expect.poll(() => probe.get('any').catch(String)).toContain('LOADING');
    await Promise.all([early, appOn({ store: server.url }, [Task]).dispatch(Task), starting]);
    expect(await app.counts()).toMatchObject({ scheduled: 3 });
  });

  it("a Redis that is busy with another client's script", async () => {
    const server = await owned(startRedis(['lua-time-limit 50']));
    const [app, redis] = [appOn({ store: server.url }, [Task]), redisClient(server.url)];
    await Promise.all([app.counts(), redis.ping()]);
    const endless = redisClient(server.url).eval('while true do end', 0).catch(String);
    await expect.poll(() => redis.get('any').catch(String)).toContain('BUSY');
    const [record] = await Promise.all([app.dispatch(Task), sleep(500).then(() => redis.script('KILL')), endless]);
    expect(record.state).toBe('scheduled');
  });

  it('a restart of PostgreSQL', async () => {
    const server = await owned(startPostgres(['fsync=off']));
    const app = appOn({ store: server.url }, [Task]);
    await app.dispatch(Task);
    await server.kill();
    await Promise.all([app.dispatch(Task), sleep(500).then(() => server.start())]);
    expect(await app.counts()).toMatchObject({ scheduled: 2 });
  });
});

describe.each(['redis', 'postgres'])('replies lost on the way from %s', (server) => {
  it('change nothing', async () => {
    const relay = await Relay.to(inject(server));
    onTestFinished(() => relay.close());
    const runs = [];
    const Task = define('task', { tries: 1, run: (op) => runs.push(op.payload) });
    const place = { store: inject(server), transport: inject('redis'), namespace: freshNamespace(), lease: '2s' };
    const producer = appOn(place, [Task]);
    await runningApp({ ...place, store: relay.url }, [Task]);
    let [writes, lost] = [0, 0];
    relay.loseReplyTo = (request) =>
      /ROWS|takeId|\.(apply_changes|take_due)\(/.test(request) && ++writes % 11 === 0 && ++lost <= 12;
    await producer.scheduleMany(Task, payloads(1500));
    await countsReach(producer, { finished: 1500, queued: 0, running: 0 });
    expect(lost).toBeGreaterThan(5);
    expect(runs.toSorted((a, b) => a - b)).toEqual(payloads(1500).map((item) => item.payload));
  });

  it('leave no rejection unhandled, where two dependants share the read of a dependency', async () => {
    const relay = await Relay.to(inject(server));
    const unhandled = [];
    const note = (reason) => unhandled.push(reason);
    process.on('unhandledRejection', note);
    onTestFinished(() => process.off('unhandledRejection', note) && relay.close());
    const Task = define('task');
    const place = { store: inject(server), transport: inject('redis'), namespace: freshNamespace(), lease: '1s' };
    const producer = appOn(place, [Task]);
    for (const id of ['first', 'second', 'third']) await producer.schedule(Task, '1h', undefined, { id });
    await producer.dispatch(Task, undefined, { after: ['first', 'second'] });
    await producer.dispatch(Task, undefined, { after: ['first', 'second', 'third'] });
    await runningApp({ ...place, store: relay.url }, [Task]);
    let lost = 0;
    relay.loseReplyTo = (request) => request.includes('third') && ++lost === 1;
    await producer.reschedule('first', 'now');
    await expect.poll(() => lost).toBeGreaterThan(0);
    for (const id of ['second', 'third']) await producer.reschedule(id, 'now');
    await countsReach(producer, { finished: 5 });
    expect(unhandled).toEqual([]);
  });
});

describe('a transport that loses its jobs', () => {
  it.each([
    ['is flushed', (redis) => redis.flushall()],
    ['evicts only the set that orders them', async (redis) => redis.del(await redis.keys('*:prioritized'))],
  ])('when it %s strands nothing', async (_, lose) => {
    const transport = await owned(startRedis());
    const Task = define('task');
    const app = appOn(
      { store: inject('postgres'), transport: transport.url, namespace: freshNamespace(), lease: '500ms' },
      [Task],
    );
    await app.scheduleMany(Task, payloads(20));
    await app.operator().queue();
    const redis = new Redis(transport.url);
    await lose(redis);
    redis.disconnect();
    await Promise.all([app.operator().start(), app.worker().start()]);
    await countsReach(app, { finished: 20 });
  });

  it('has them sent again soon, also after an outage has held up the last search for lost jobs', async () => {
    const transport = await owned(startRedis());
    const app = appOn(
      { store: inject('postgres'), transport: transport.url, namespace: freshNamespace(), lease: '500ms' },
      [define('task')],
    );
    await app.dispatch('task');
    await app.operator().start();
    const redis = redisClient(transport.url);
    const queuesWithJobs = () => redis.keys('*:prioritized');
    await expect.poll(queuesWithJobs).toHaveLength(1);
    transport.signal('SIGSTOP');
    await sleep(6000);
    transport.signal('SIGCONT');
    await sleep(300);
    await redis.flushall();
    // A rest in proportion to that search would last over 20 s.
    await expect.poll(queuesWithJobs, { timeout: 15_000 }).toHaveLength(1);
  });
});
