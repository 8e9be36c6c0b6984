/** A worker in the Operator's process is given its jobs in memory, and a lone operation is claimed by its take. */
import { startRedis } from '@operant/servers';
import { describe, expect, it } from 'vitest';
import { appOn, countsReach, define, gate, payloads, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS, owned, REDIS } from '../support/backends.ts';
import { redisClient } from '../support/clients.ts';

/** Runs some operations one at a time, after which a take claims such a one. */
async function warmUp(app, Class) {
  for (let n = 0; n < 5; n++) await app.result(await app.dispatch(Class, 'warm'));
}

it('sends no job through BullMQ while a slot of its own is free, and no other worker lives', async () => {
  const place = REDIS.fresh();
  const Task = define('task');
  const app = await runningApp(place, [Task]);
  const jobsSent = async () =>
    Number(await redisClient(place.store).get(`operant:{${place.namespace}}:bull:default:id`));
  const sentFor = async (count) => {
    const before = await jobsSent();
    for (const record of await app.scheduleMany(Task, payloads(count))) await app.result(record);
    return (await jobsSent()) - before;
  };
  await expect.poll(() => sentFor(1)).toBe(0);
  await expect.poll(() => sentFor(5)).toBe(0);
  expect(await sentFor(30)).toBeGreaterThan(0);

  // Another worker is left its share. Rounds in quick succession would count as a backlog, and be packed into one job.
  await appOn(place, [Task]).worker().start();
  await expect.poll(() => sentFor(6), { interval: 1000 }).toBeGreaterThanOrEqual(3);
});

describe.each(BACKENDS)('on $name', (backend) => {
  it('calls the hook of a lone operation once, before its run, and its refusal costs no attempt', async () => {
    const log = [];
    const queue = (task) => log.push(`hook ${task.payload}`) && task.payload === 'stale' && task.cancel('too late');
    const Task = define('task', { queue, run: ({ payload, attempt }) => log.push(`run ${payload} ${attempt}`) });
    const app = await runningApp(backend.fresh(), [Task]);
    await warmUp(app, Task);
    log.length = 0;
    await app.result(await app.dispatch(Task, 'fresh'));
    const stale = await app.dispatch(Task, 'stale');
    await reaches(app, stale.id, { state: 'canceled', reason: 'too late', attempts: 0, startedAt: null });
    expect(log).toEqual(['hook fresh', 'run fresh 1', 'hook stale']);
    expect(await app.counts()).toMatchObject({ finished: 6, canceled: 1, running: 0, queued: 0 });
  });

  it('lets no new operation overtake those that wait, unless it has a higher priority', async () => {
    const [ran, busy] = [[], gate()];
    const Task = define('task', { run: ({ payload }) => ran.push(payload) && payload === 'busy' && busy.opened });
    const app = await runningApp(backend.fresh(), [Task], {}, { concurrency: 1 });
    await warmUp(app, Task);
    await reaches(app, (await app.dispatch(Task, 'busy')).id, 'running');
    for (const [payload, priority] of [
      ['older', 0],
      ['urgent', 5],
    ])
      await reaches(app, (await app.dispatch(Task, payload, { priority })).id, 'queued');
    busy.open();
    await app.result(await app.dispatch(Task, 'newer'));
    expect(ran.slice(5)).toEqual(['busy', 'urgent', 'older', 'newer']);
  });

  it('fills the slots of a worker in another process too', async () => {
    const [place, open] = [backend.fresh(), gate()];
    const Task = define('task', { run: () => open.opened });
    const app = await runningApp(place, [Task], {}, { concurrency: 4 });
    await appOn(place, [Task]).worker({ concurrency: 4 }).start();
    for (let n = 0; n < 9; n++) await app.dispatch(Task);
    await countsReach(app, { running: 8, queued: 1 });
    open.open();
    await countsReach(app, { finished: 9 });
  });

  it('starts nothing in a paused queue', async () => {
    const Task = define('task');
    const app = await runningApp(backend.fresh(), [Task]);
    await warmUp(app, Task);
    await app.queues.pause('default');
    // A worker learns of a pause within a second, and operations then stay queued.
    await expect.poll(async () => (await app.dispatch(Task)) && (await app.counts()).queued).toBeGreaterThan(3);
    await app.queues.resume('default');
    await countsReach(app, { scheduled: 0, queued: 0, running: 0 });
  });
});

it('resumes workflows while the connection of another queue is down', async () => {
  const other = await owned(startRedis());
  const place = { ...REDIS.fresh(), connections: { bulk: other.url }, queues: { reports: { connection: 'bulk' } } };
  const Flow = define('flow', { run: (flow) => flow.receive('go') });
  const app = appOn(place, [Flow]);
  await Promise.all([app.operator().start(), appOn(place, [Flow]).worker().start()]);
  const [first, second, own] = await app.scheduleMany(Flow, [{ queue: 'reports' }, { queue: 'reports' }, {}]);
  await countsReach(app, { waiting: 3 });

  await other.kill();
  await app.send(first.id, 'go', 1);
  await reaches(app, first.id, 'queued');
  await app.send(second.id, 'go', 2);
  await app.send(own.id, 'go', 3);
  expect(await app.result(own)).toBe(3);
  await other.start();
  await countsReach(app, { finished: 3 });
});
