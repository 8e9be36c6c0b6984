import { setTimeout as sleep } from 'node:timers/promises';
import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { appOn, countsReach, define, gate, payloads, runningApp } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';

const API = { name: 'api', concurrency: 4 };
const TENANT = { name: 'tenant', by: (tenant) => tenant, concurrency: 2 };
const ofTenant = (payload, count) => Array(count).fill({ payload });

/** Counts the runs that are under way, in all and for each payload. */
function meter(work = () => sleep(15)) {
  const [active, most, starts] = [{}, {}, []];
  const run = async ({ payload }) => {
    starts.push(payload);
    for (const key of ['all', payload]) {
      active[key] = (active[key] ?? 0) + 1;
      most[key] = Math.max(most[key] ?? 0, active[key]);
    }
    await work();
    for (const key of ['all', payload]) active[key]--;
  };
  return { run, active, most, starts };
}

async function changesOf(app) {
  const all = [];
  for await (const change of app.limitChanges()) all.push(change);
  return all;
}

describe.each(BACKENDS)('shared limits on $name', ({ fresh }) => {
  it('hold over classes that stack them in any order, on two workers', async () => {
    const full = gate();
    const { run, active, most } = meter(async () => {
      if (active.all === API.concurrency) full.open();
      await full.opened;
      await sleep(15);
    });
    const classes = [define('a', { run, limit: [API, TENANT] }), define('b', { run, limit: [TENANT, API] })];
    const place = fresh();
    const [app] = [await runningApp(place, classes), await runningApp(place, classes)];
    await Promise.all(
      classes.flatMap((Class) => [...'xyz'].map((tenant) => app.scheduleMany(Class, ofTenant(tenant, 15)))),
    );
    await countsReach(app, { finished: 90 });
    expect([most.all, Math.max(most.x, most.y, most.z) <= 2]).toEqual([4, true]);
    await expect.poll(() => app.limits()).toEqual([]);
  });

  it('do not let a tenant with a backlog starve another', async () => {
    const { run, starts } = meter();
    const Class = define('a', { run, limit: [{ ...API, concurrency: 2 }, TENANT] });
    const app = await runningApp(fresh(), [Class]);
    await app.scheduleMany(Class, ofTenant('large', 1000));
    await expect.poll(() => starts.length).toBeGreaterThan(2);
    await app.result((await app.dispatch(Class, 'small')).id);
    expect(starts.indexOf('small')).toBeLessThan(200);
  });

  it('take new numbers while running, for a group and for all, until they are cleared', async () => {
    const { open, opened } = gate();
    const { run, active } = meter(() => opened);
    const Class = define('a', { run, limit: [API, TENANT] });
    const place = fresh();
    const app = await runningApp(place, [Class], {}, { concurrency: 20 });
    await app.scheduleMany(Class, ofTenant('gold', 10));
    await expect.poll(() => active.gold).toBe(2);
    const admin = appOn(place, [Class]);
    await admin.setLimit('tenant', { group: 'gold', concurrency: 6 });
    await expect.poll(() => active.gold).toBe(4);
    await admin.setLimit('api', { concurrency: 9 });
    await app.scheduleMany(Class, ofTenant('free', 10));
    await expect.poll(() => active).toEqual({ all: 8, gold: 6, free: 2 });
    await admin.setLimit('api', null);
    expect(await changesOf(app)).toEqual([{ name: 'tenant', group: 'gold', concurrency: 6 }]);
    open();
    await countsReach(app, { finished: 20 });
  });
});

it('lets the classes that share a limit take turns', async () => {
  const { run, starts } = meter(() => {});
  const limit = { name: 'api', concurrency: 1 };
  const app = createTestApp({ operations: [define('a', { run, limit }), define('b', { run, limit })] });
  await app.scheduleMany('a', ofTenant('a', 20));
  await app.dispatch('b', 'b');
  await app.drain();
  expect(starts.slice(0, 5)).toContain('b');
});

it('shares a rate between classes', async () => {
  const limit = { name: 'api', rate: { max: 3, per: '1m' } };
  const classes = [define('a', { limit }), define('b', { limit })];
  const app = createTestApp({ operations: classes });
  for (const Class of classes) await app.scheduleMany(Class, payloads(4));
  const finished = [];
  for (const span of ['59s', '2s', '1m'])
    finished.push(await app.advance(span).then(async () => (await app.counts()).finished));
  expect(finished).toEqual([3, 6, 8]);
});

it("changes a class's own limit, and keeps the number that a change leaves out", async () => {
  const Class = define('a', { limit: { rate: { max: 1, per: '1h' } } });
  const app = createTestApp({ operations: [Class] });
  await app.scheduleMany(Class, payloads(9));
  await app.drain();
  await app.setLimit(Class, { rate: { max: 5, per: '1h' } });
  await app.setLimit('a', { concurrency: 2 });
  await app.drain();
  expect([(await app.counts()).finished, await changesOf(app)]).toMatchObject([
    5,
    [{ concurrency: 2, rate: { max: 5 } }],
  ]);
});

it('pauses only the tenant when a run postpones its group', async () => {
  const run = (task) => task.payload === 'a' && task.attempt === 1 && task.postpone({ for: '1h', group: true });
  const Class = define('a', { run, limit: [API, { ...TENANT, concurrency: 1 }] });
  const app = createTestApp({ operations: [Class] });
  await app.scheduleMany(Class, [...ofTenant('a', 2), ...ofTenant('b', 3)]);
  await app.advance('59m');
  expect(await app.counts()).toMatchObject({ finished: 3, scheduled: 1, waiting: 1 });
});

it('refuses two classes that define one name differently', () => {
  const operations = [define('a', { limit: API }), define('b', { limit: { ...API, concurrency: 5 } })];
  expect(() => createTestApp({ operations })).toThrow(/define the limit 'api' differently/);
});

it.each([
  ['apy', { concurrency: 1 }, /The limits are: api, tenant/],
  ['api', { group: 'acme', concurrency: 1 }, /has no by/],
  ['api', { concurrency: 0 }, /concurrency/],
  ['tenant', { group: undefined, concurrency: 1 }, /Leave it out/],
  ['a', { concurrency: 1 }, /has several limits/],
  ['api', { concurrency: undefined }, /give null/],
  ['plain', { concurrency: 1 }, /has no limit/],
])('refuses setLimit(%j, %j)', async (name, change, message) => {
  const app = createTestApp({ operations: [define('a', { limit: [API, TENANT] }), define('plain')] });
  await expect(app.setLimit(name, change)).rejects.toThrow(message);
});
