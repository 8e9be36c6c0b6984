import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { RedisCluster, startRedis } from '@operant/servers';
import { describe, expect, it } from 'vitest';
import { appOn, countsReach, define, gate, payloads, runningApp } from '../support/apps.ts';
import { folder, owned } from '../support/backends.ts';
import { redisClient } from '../support/clients.ts';

const QUICK_SYNC = 'repl-diskless-sync-delay 0';
const node = ({ port }) => ({ host: '127.0.0.1', port });
const inSync = (replica) =>
  expect.poll(() => redisClient(replica.url).info('replication')).toContain('master_link_status:up');

async function replicated() {
  const master = await owned(startRedis([QUICK_SYNC]));
  const replica = await owned(startRedis([QUICK_SYNC, `replicaof 127.0.0.1 ${master.port}`]));
  await inSync(replica);
  return { master, replica };
}

/** Work that is running, queued and scheduled at the failover, and more after it. Gives the app. */
async function worksThrough(store, failOver) {
  const [release, ran] = [gate(), new Set()];
  const Task = define('task', { run: (op) => release.opened.then(() => ran.add(op.id)) });
  const app = await runningApp({ store, lease: '3s', replication: { replicas: 1, timeout: '20s' } }, [Task]);
  const before = await app.scheduleMany(Task, [...payloads(200), { at: '2s' }]);
  await countsReach(app, { running: 10 });
  await failOver();
  release.open();
  await expect.poll(() => app.dispatch(Task, 1, { id: 'after', replication: { replicas: 0 } })).toBeDefined();
  await countsReach(app, { finished: 202 });
  expect([...ran].sort()).toEqual([...before.map(({ id }) => id), 'after'].sort());
  return app;
}

describe('replication', () => {
  it('resolves once the replica has the operation, and otherwise says that it may be stored', async () => {
    const { master, replica } = await replicated();
    const Task = define('task');
    const app = appOn({ store: master.url }, [Task]);
    const { id } = await app.dispatch(Task, 1, { replication: { replicas: 1, timeout: '20s' } });
    expect(await redisClient(replica.url).hexists('operant:{default}:bodies', id)).toBe(1);

    replica.signal('SIGSTOP');
    const replication = { replicas: 1, timeout: '100ms' };
    const error = await app.dispatch(Task, 2, { replication }).catch((thrown) => thrown);
    expect(error).toMatchObject({
      code: 'NOT_REPLICATED',
      message: expect.stringMatching(`0 of 1 replicas.*may be stored, with the id ${error.id}`),
    });
    expect((await app.get(error.id)).payload).toBe(2);
    await expect(app.dispatch(Task, 2, { replication, id: error.id })).rejects.toMatchObject({
      code: 'NOT_REPLICATED',
    });
    expect((await app.dispatch(Task, 3)).state).toBe('scheduled');
  });
});

describe('Sentinel', () => {
  it('fails over with no restart', async () => {
    const { master } = await replicated();
    const monitor = [
      `sentinel monitor main 127.0.0.1 ${master.port} 1`,
      'sentinel down-after-milliseconds main 1500',
      'sentinel failover-timeout main 4000',
    ];
    const sentinel = await owned(startRedis(monitor, '--sentinel'));
    const client = redisClient({ ...node(sentinel), enableReadyCheck: false });
    await expect
      .poll(async () => String(await client.call('SENTINEL', 'replicas', 'main')))
      .toContain('master-link-status,ok');
    await worksThrough({ sentinels: [node(sentinel)], name: 'main' }, () => master.kill());
  });
});

describe('Cluster', () => {
  it('fails over with no restart, and starts again from remembered nodes when its seed is gone', async () => {
    const settings = [QUICK_SYNC, 'cluster-node-timeout 2000', 'cluster-replica-validity-factor 0'];
    const cluster = await owned(RedisCluster.start(settings, 1));
    const { servers } = cluster;
    for (const replica of servers.slice(3)) await inSync(replica);

    const owner = await cluster.ownerOf('{default}');
    const bystander = servers.find((server) => server !== owner);
    await expect(appOn({ store: bystander.url }, []).counts()).rejects.toThrow('is a Cluster node');

    const store = { cluster: [`127.0.0.1:${owner.port}`], nodesFile: join(folder(), 'nodes') };
    const app = await worksThrough(store, () => owner.kill());
    expect(await app.doctor()).toContainEqual(expect.objectContaining({ check: 'cluster', level: 'warning' }));
    expect(readFileSync(store.nodesFile, 'utf8')).toContain(`127.0.0.1:${bystander.port}`);
    expect(await appOn({ store }, []).counts()).toMatchObject({ finished: 202 });
    await expect(appOn({ store: { cluster: store.cluster } }, []).counts()).rejects.toMatchObject({
      code: 'UNAVAILABLE',
    });
  });
});
