import { expect, it, onTestFinished } from 'vitest';
import { parseAddress } from '../../packages/operant/src/address.ts';
import { openStore } from '../../packages/operant/src/drivers.ts';
import { countsReach, define, payloads, recordingLogger, runningApp } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';

it.each(BACKENDS)('leaves no entry of any feature on $name once the operations are gone', async (backend) => {
  const place = backend.fresh();
  const run = (op) => Promise.all(['a', 'b'].map((name) => op.step(name, () => name)));
  const Task = define('task', { keep: 0, run, limit: { by: (n) => n % 3, concurrency: 2 } });
  const app = await runningApp(place, [Task], { lease: 400 });
  const first = await app.schedule(Task, '300ms', 0, { key: 'brief', uniqueFor: 200, expires: '1h' });
  const fan = await app.scheduleMany(
    Task,
    payloads(70).map((item) => ({ ...item, after: first })),
  );
  await app.dispatch(Task, 0, { after: fan });
  await app.dispatch(Task, 1, { queue: 'unserved', after: first, expires: 50 });
  await app.delete((await app.schedule(Task, '1h', 0, { key: 'deleted', expires: '1h' })).id);
  await countsReach(app, { scheduled: 0, waiting: 0, queued: 0, running: 0, finished: 0, canceled: 0 });

  const store = await openStore(parseAddress('store', place.store), place.namespace, recordingLogger());
  onTestFinished(() => store.close());
  const scan = async (kind) => (await store.scan(kind, { limit: 10 })).entries;
  await expect
    .poll(async () =>
      (await Promise.all(['key', 'page', 'follow-up', 'deadline', 'group', 'wake-up', 'job'].map(scan))).flat(),
    )
    .toEqual([]);
});

it.each(BACKENDS)(
  'keeps a follow-up task of a newer version on $name, and gets on with the others',
  async (backend) => {
    const place = backend.fresh();
    const store = await openStore(parseAddress('store', place.store), place.namespace, recordingLogger());
    onTestFinished(() => store.close());
    const entry = { kind: 'follow-up', key: 'new', token: 't'.repeat(12), at: 0, data: { task: 'of a later feature' } };
    await store.commit([[{ kind: entry.kind, key: entry.key, before: undefined, after: entry }]]);

    const Task = define('task', { run: () => 'done' });
    const app = await runningApp(place, [Task]);
    const dependant = await app.dispatch(Task, 1, { after: await app.schedule(Task, '100ms', 0) });
    expect(await app.result(dependant)).toBe('done');
    await app.operator().queue();
    expect(await store.entries('follow-up', ['new'])).toMatchObject([{ data: entry.data }]);
  },
);
