import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { appOn, countsReach, define, payloads, reaches } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';

const Task = define('task', { tries: 2, backoff: 0 });
const payloadsOf = (claims) => claims.map(({ record }) => record.payload);

describe.each(BACKENDS)('claims on $name', (backend) => {
  async function queued(items, Class = Task) {
    const place = backend.fresh();
    const app = appOn(place, [Class]);
    const records = await app.scheduleMany(Class, items);
    await app.operator().queue();
    return { app, records, place };
  }

  it('give the next operations in order, also out of packed jobs, to a consumer that has no classes', async () => {
    const { place } = await queued([
      ...payloads(1000),
      { payload: 'urgent', priority: 1 },
      { payload: 'other', queue: 'other' },
    ]);
    const consumer = appOn(place, []);
    const taken = [];
    for (const count of [1, 333, 7, 1000]) taken.push(...(await consumer.claim({ queues: ['default'], count })));
    expect(payloadsOf(taken)).toEqual(['urgent', ...payloads(1000).map((item) => item.payload)]);
    expect(taken[0].record).toMatchObject({ state: 'running', attempts: 1 });
    expect(payloadsOf(await consumer.claim({ count: 5 }))).toEqual(['other']);
    expect(await consumer.claim()).toEqual([]);
  });

  it('end by ack, with or without history, by nack and by release', async () => {
    const { app, records } = await queued(payloads(4));
    const [kept, dropped, failed, released] = await app.claim({ count: 4 });
    expect(
      await Promise.all([
        kept.ack(1n),
        dropped.ack(2, { keep: false }),
        failed.nack(new Error('no')),
        released.release(),
      ]),
    ).toEqual([true, true, true, true]);
    expect(await Promise.all(records.map(({ id }) => app.get(id)))).toMatchObject([
      { state: 'finished', result: 1n },
      undefined,
      { state: 'scheduled', errors: [{ message: 'no' }] },
      { state: 'queued', errors: [] },
    ]);
    expect([await kept.ack(), await released.ack(), await released.extend()]).toEqual([false, false, false]);
    expect(payloadsOf(await app.claim({ count: 4 }))).toEqual([3]);
    await app.operator().queue();
    await (await app.claim())[0].nack();
    expect((await app.get(records[2].id)).state).toBe('failed');
  });

  it('that are acked with no history still release a dependant, and hold a key for its time', async () => {
    const Sum = define('sum', { run: async (op) => (await op.dependencies()).map(({ result }) => result) });
    const app = appOn(backend.fresh(), [Task, Sum], { lease: 400 });
    const [awaited, unique] = await app.scheduleMany(Task, [{}, { key: 'k', uniqueFor: '1h' }]);
    const dependant = await app.dispatch(Sum, undefined, { after: awaited });
    await app.operator().queue();
    for (const claim of await app.claim({ count: 2 })) expect(await claim.ack('done', { keep: false })).toBe(true);
    expect((await app.queues.list())[0].outPerMinute).toBe(2);

    await Promise.all([app.operator().start(), app.worker().start()]);
    expect(await app.result(dependant)).toEqual(['done']);
    await expect.poll(() => app.get(awaited.id)).toBeUndefined();
    expect((await app.dispatch(Task, undefined, { key: 'k' })).id).toBe(unique.id);
  });

  it('return to the queue when they lapse, and refuse a late ack, unless they are extended', async () => {
    const { app, records } = await queued(payloads(2));
    const [lapsing, extended] = await app.claim({ count: 2, lease: '1h' });
    await Promise.all([lapsing.extend(20), extended.extend()]);
    await sleep(50);
    expect(await lapsing.ack('late')).toBe(false);
    const again = await app.claim({ count: 2 });
    expect(again.map(({ record }) => record)).toMatchObject([{ id: records[0].id, attempts: 2, errors: [] }]);
    expect([await lapsing.ack('late'), await again[0].ack('in time'), await extended.ack()]).toEqual([
      false,
      true,
      true,
    ]);
    expect(await app.result(records[0])).toBe('in time');
  });

  it('that lapse are taken back by the Operator, for a worker', async () => {
    const { app, records } = await queued([{}, { onInterrupt: 'fail' }]);
    const failures = [];
    app.on('failed', ({ id }) => failures.push(id));
    await app.claim({ count: 2, lease: 50 });
    await Promise.all([app.operator().start(), app.worker().start()]);
    await reaches(app, records[0].id, { state: 'finished', attempts: 2 });
    await reaches(app, records[1].id, { state: 'failed', attempts: 1 });
    await expect.poll(() => failures).toEqual([records[1].id]);
  });

  it('wait for work, and honour a pause and a cancel', async () => {
    const app = appOn(backend.fresh(), [Task]);
    await app.operator().start();
    const waiting = app.claim({ wait: '1m' });
    const { id } = await app.dispatch(Task, 1);
    const [claim] = await waiting;
    await app.cancel(id);
    expect(await claim.ack()).toBe(false);

    await app.queues.pause('default');
    await reaches(app, (await app.dispatch(Task, 2)).id, 'queued');
    expect(await app.claim({ wait: 50 })).toEqual([]);
    const unanswered = app.claim({ wait: '1h' });
    await app.close();
    expect(await unanswered).toEqual([]);
  });

  it('compete with a worker and with each other, and each operation goes to one', async () => {
    const handled = [];
    const { app } = await queued(payloads(600), define('task', { run: (op) => handled.push(op.payload) && sleep(1) }));
    const consume = async () => {
      while (handled.length < 600) {
        const claims = await app.claim({ count: 9, wait: 50 });
        handled.push(...payloadsOf(claims));
        await Promise.all(claims.map((claim) => claim.ack()));
      }
    };
    await Promise.all([consume(), consume(), app.worker({ concurrency: 2 }).start()]);
    await countsReach(app, { finished: 600 });
    expect(handled.toSorted((a, b) => a - b)).toEqual(payloads(600).map((item) => item.payload));
  });
});
