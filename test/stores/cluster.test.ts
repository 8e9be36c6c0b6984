import { setTimeout as sleep } from 'node:timers/promises';
import { RedisCluster } from '@operant/servers';
import { describe, expect, it } from 'vitest';
import { appOn, countsReach, define, payloads, runningApp } from '../support/apps.ts';
import { owned } from '../support/backends.ts';
import { redisClient } from '../support/clients.ts';

/** Its slot is 0, which is the first that a reshard moves. */
const namespace = '06S';
const tag = `{${namespace}}`;

describe("the move of a namespace's slot", () => {
  it('makes calls wait or reject, and writes to neither node until it is over', async () => {
    const cluster = await owned(RedisCluster.start());
    const Task = define('task');
    const place = { store: { cluster: cluster.seeds }, namespace };
    const app = appOn(place, [Task]);
    await app.scheduleMany(Task, payloads(100));

    const move = await cluster.beginMove(tag);
    const refused = await app.dispatch(Task, 'refused').catch((error) => error);
    expect(refused).toMatchObject({ code: 'UNAVAILABLE', message: expect.stringMatching(/slot.*is being moved/) });
    expect(await redisClient(move.target.url).dbsize()).toBe(0);

    await move.moveKeys(2);
    const waiting = [app.dispatch(Task, 'waited'), appOn(place, [Task]).dispatch(Task, 'new', { key: 'k' })];
    await sleep(2000);
    await move.finish();
    await Promise.all(waiting);
    await app.dispatch(Task, 'refused', { id: refused.id });
    await runningApp(place, [Task]);
    await countsReach(app, { finished: 103, scheduled: 0 });
    expect(await redisClient(move.source.url).dbsize()).toBe(0);

    // A call may reach the new node with its last redirection, and find that the node lacks the script.
    await redisClient(move.target.url).script('FLUSH');
    const store = { ...place.store, clusterOptions: { maxRedirections: 0 } };
    await appOn({ store, namespace }, [Task]).dispatch(Task, 'last');
    await countsReach(app, { finished: 104 });
  });

  it('by redis-cli, under traffic, loses and repeats nothing', async () => {
    const cluster = await owned(RedisCluster.start());
    const ran = [];
    const Task = define('task', {
      run: (op) => void ran.push(op.payload),
      limit: { by: (n) => n % 5, concurrency: 2 },
    });
    const app = await runningApp({ store: { cluster: cluster.seeds }, namespace, lease: '3s' }, [Task]);
    let [sent, isMoving] = [0, true];
    const produce = async () => {
      while (isMoving) await app.dispatch(Task, sent++).then(() => sleep(2));
    };
    const producers = Promise.all([produce(), produce(), produce()]);
    for (let moves = 0; moves < 4; moves++) {
      const [before, owner] = [ran.length, await cluster.ownerOf(tag)];
      await expect.poll(() => ran.length).toBeGreaterThan(before + 20);
      await cluster.reshard(tag, 1);
      expect(await cluster.ownerOf(tag)).not.toBe(owner);
    }
    isMoving = false;
    await producers;
    await countsReach(app, { finished: sent });
    expect(ran.toSorted((a, b) => a - b)).toEqual([...Array(sent).keys()]);
  });
});
