/** One permit covers several quick operations of a group, which one slot runs in turn. */
import { setTimeout as sleep } from 'node:timers/promises';
import { startRedis } from '@operant/servers';
import { Queue } from 'bullmq';
import { range } from 'es-toolkit';
import { describe, expect, it, onTestFinished } from 'vitest';
import { appOn, countsReach, define, gate, payloads, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS, owned, REDIS } from '../support/backends.ts';
import { redisClient } from '../support/clients.ts';

const ORDERED = { ordered: true };

/** Shows a worker that the runs of a class are quick. */
async function warmUp(app, Class) {
  await app.scheduleMany(Class, Array(300).fill({ payload: 'warm' }));
  await countsReach(app, { finished: 300 });
}

describe.each(BACKENDS)('on $name', (backend) => {
  it('returns the operations behind a long run to their group, and calls no hook twice', async () => {
    const [hooks, ran, slow] = [[], [], gate()];
    const queue = ({ payload }) => void hooks.push(payload);
    const run = ({ payload }) => ran.push(payload) && payload === 3 && slow.opened;
    const Task = define('task', { limit: ORDERED, queue, run });
    const app = await runningApp(backend.fresh(), [Task]);
    await warmUp(app, Task);
    await app.scheduleMany(Task, payloads(20));
    await countsReach(app, { finished: 303, running: 1, queued: 0, waiting: 16 });
    expect(hooks.length).toBeGreaterThan(304);
    slow.open();
    await countsReach(app, { finished: 320 });
    expect([hooks.slice(300), ran.slice(300)]).toEqual([range(20), range(20)]);
  });

  it('starts nothing behind an ordered operation that is to be tried again', async () => {
    const ran = [];
    const run = ({ payload, attempt }) => {
      ran.push(payload);
      if (payload % 7 === 3 && attempt === 1) throw new Error('once');
    };
    const Task = define('task', { limit: ORDERED, backoff: 20, run });
    const app = await runningApp(backend.fresh(), [Task]);
    await warmUp(app, Task);
    await app.scheduleMany(Task, payloads(20));
    await countsReach(app, { finished: 320 });
    expect(ran.slice(300)).toEqual(range(20).flatMap((n) => (n % 7 === 3 ? [n, n] : n)));
  });

  it('keeps first attempts in order at a concurrency of 1, while some are canceled as they run', async () => {
    const ran = [];
    const run = async (task) => {
      if (task.payload === 'warm') return;
      ran.push(task.payload);
      if (task.payload % 9 === 4) await app.cancel(task.id);
    };
    const Task = define('task', { limit: { concurrency: 1 }, run });
    const app = await runningApp(backend.fresh(), [Task]);
    await warmUp(app, Task);
    await app.scheduleMany(Task, payloads(90));
    await countsReach(app, { finished: 380, canceled: 10 });
    expect(ran).toEqual(range(90));
  });

  it('stops the slots of a group at once when one of its runs postpones the group', async () => {
    let [starts, startsBefore] = [0, undefined];
    const run = (task) => {
      if (task.payload === 'warm' || ++starts !== 100) return;
      startsBefore = starts;
      task.postpone({ for: '1h', group: true });
    };
    const Task = define('task', { limit: { concurrency: 4 }, run });
    const app = await runningApp(backend.fresh(), [Task]);
    await warmUp(app, Task);
    await app.scheduleMany(Task, payloads(1000));
    await countsReach(app, { scheduled: 1, queued: 0, running: 0 });
    // The other three slots may each have had a claim under way.
    expect(starts - startsBefore).toBeLessThanOrEqual(3);
  });

  it('has a limited operation wait for its dependency, and for the holder of its key', async () => {
    const [ran, first] = [[], gate()];
    const run = ({ payload }) => (payload === 'first' ? first.opened : undefined) ?? void ran.push(payload);
    const Task = define('task', { limit: { concurrency: 9 }, run });
    const app = await runningApp(backend.fresh(), [Task]);
    const { id } = await reaches(app, (await app.dispatch(Task, 'first', { key: 'k' })).id, 'running');
    await app.dispatch(Task, 'dependant', { after: [id] });
    await app.dispatch(Task, 'successor', { key: 'k', ifExists: 'replace' });
    await app.result(await app.dispatch(Task, 'free'));
    expect([ran, (await app.counts()).waiting]).toEqual([['free'], 2]);
    first.open();
    await countsReach(app, { finished: 4 });
  });
});

it('keeps the order when the job of a permit is delivered several times', async () => {
  const [place, ran, busy] = [REDIS.fresh(), [], gate()];
  let [running, mostAtOnce] = [0, 0];
  const run = async ({ payload }) => {
    if (payload === 'warm') return;
    mostAtOnce = Math.max(mostAtOnce, ++running);
    ran.push(payload);
    await sleep(1);
    running--;
  };
  const classes = [define('task', { limit: ORDERED, run }), define('busy', { run: () => busy.opened })];
  const app = await runningApp(place, classes, {}, { concurrency: 1 });
  await warmUp(app, 'task');
  await reaches(app, (await app.dispatch('busy')).id, 'running');
  await app.scheduleMany('task', payloads(30));

  const queue = new Queue('default', { connection: { url: place.store }, prefix: `operant:{${place.namespace}}:bull` });
  onTestFinished(() => queue.close());
  await expect.poll(() => queue.getPrioritizedCount()).toBe(1);
  const [{ name, data }] = await queue.getPrioritized();
  expect(data.ids.length).toBeGreaterThan(1);
  await queue.addBulk(Array(5).fill({ name, data }));
  await Promise.all([1, 2].map(() => appOn(place, classes).worker().start()));
  await countsReach(app, { finished: 330 });
  expect([ran, mostAtOnce]).toEqual([range(30), 1]);
  busy.open();
});

it('reads no group in a pass that has nothing to do', async () => {
  const { url } = await owned(startRedis());
  const Task = define('task', { limit: { by: String, ordered: true } });
  const [app, redis] = [appOn({ store: url }, [Task]), redisClient(url)];
  const commandsOfAPass = async (groups) => {
    await app.scheduleMany(
      Task,
      payloads(groups).map((item) => ({ ...item, at: '1 day' })),
    );
    await app.operator().queue();
    await redis.config('RESETSTAT');
    await app.operator().queue();
    return Number(/total_commands_processed:(\d+)/.exec(await redis.info('stats'))[1]);
  };
  const withOne = await commandsOfAPass(1);
  expect(await commandsOfAPass(3000)).toBeLessThan(withOne + 20);
});
