/** A store that has some of everything, for the tests of export and import. */
import { range } from 'es-toolkit';
import { expect } from 'vitest';
import { appOn, countsReach, define, payloads, reaches, runningApp } from '../../support/apps.ts';

export function shop() {
  const done = [];
  const Task = define('task', { keep: 'forever' });
  const Order = define('order', {
    async run(op) {
      let long;
      for (const n of range(20))
        long = await op.step(`step ${n}`, () => done.push(`step ${n}`) && 'x'.repeat(n === 19 ? 5000 : 1));
      const parts = await op.callMany('parts', Task, payloads(70));
      const paid = await op.receive('paid');
      for (const _ of range(20)) await op.receive('note');
      return { parts: parts.length, notes: 20, paid, long: long.length };
    },
  });
  const operations = [
    Task,
    Order,
    define('nap', { run: (op) => op.receive('wake', { timeout: '30d' }) }),
    define('sum', { run: async (op) => (await op.dependencies()).length }),
    define('mail', { limit: { name: 'mail', by: () => 'acme', rate: { max: 1, per: '1d' } } }),
    define('rationed', { limit: { rate: { max: 1, per: '1d' } } }),
    define('event', { limit: { ordered: true }, run: (op) => void done.push(op.id) }),
    define('failing', {
      tries: 2,
      backoff: 0,
      run(op) {
        op.logger.info('Trying.');
        throw new Error('refused');
      },
    }),
  ];
  return { operations, done };
}

export async function fill(place) {
  const { operations } = shop();
  const app = await runningApp(place, operations);
  await app.dispatch('order', {}, { id: 'order' });
  for (const n of range(20)) await app.send('order', 'note', 'y'.repeat(n * 20), { id: n });
  await app.dispatch('nap', {}, { id: 'nap' });
  await app.dispatch('failing', { when: new Date(0), text: 'é\u2028' }, { id: 'failed', tags: ['a'] });
  for (const n of [1, 2, 3]) await app.dispatch('mail', {}, { id: `mail ${n}` });
  for (const n of [1, 2]) await app.dispatch('rationed', {}, { id: `rationed ${n}` });
  await app.setLimit('mail', { group: 'other', concurrency: 3 });
  const first = await app.schedule('task', '30d', 'z'.repeat(2000), { id: 'first' });
  await app.dispatch(
    'sum',
    {},
    {
      id: 'fan-in',
      after: await app.scheduleMany(
        'task',
        payloads(70).map((item) => ({ ...item, after: first })),
      ),
    },
  );
  await app.schedule('task', '30d', 0, { id: 'keyed', key: 'taken', expires: '1d' });
  await app.hold((await app.schedule('task', '30d')).id);
  await app.cancel((await app.schedule('task', '30d')).id);
  for (const key of ['hourly', 'paused']) await app.repeat('task', { key, cron: '0 0 1 1 *' });
  await app.pauseSchedule('task', { key: 'paused' });
  await reaches(app, 'order', { state: 'waiting', reason: expect.stringContaining('paid') });
  await countsReach(app, { finished: 72, failed: 1, waiting: 76, scheduled: 2, queued: 0, running: 0 });
  await app.close();

  const stopped = appOn(place, operations);
  await stopped.queues.pause('paused');
  await stopped.dispatch('task', 0, { id: 'paused', queue: 'paused' });
  await stopped.dispatch('task', 0, { id: 'claimed', queue: 'outside' });
  await stopped.dispatch('task', 0, { id: 'queued' });
  for (const n of [1, 2, 3]) await stopped.dispatch('event', {}, { id: `event ${n}` });
  await stopped.operator().queue();
  await stopped.claim({ queues: ['outside'], lease: '1s' });
  await stopped.close();
}

/** All that the API shows. A queued operation counts as scheduled, since its job does not move. */
export async function contentsOf(app) {
  const all = async (items) => {
    const list = [];
    for await (const item of items) list.push(item);
    return list;
  };
  const { items } = await app.list({ limit: 1000 });
  const describe = async (record) => ({
    ...record,
    state: record.state.replace('queued', 'scheduled'),
    reason: record.reason?.replace('queued', 'scheduled'),
    timeline: await all(app.timeline(record.id)),
    dependencies: (await app.dependencies(record.id)).length,
  });
  return {
    records: await Promise.all(items.sort((a, b) => a.id.localeCompare(b.id)).map(describe)),
    schedules: (await app.schedules()).items,
    limits: await all(app.limitChanges()),
    paused: (await app.queues.list()).filter(({ paused }) => paused).map(({ name }) => name),
    stats: (await app.stats({ from: '1h ago' })).map(({ name, finished, failed }) => [name, finished, failed]),
  };
}
