import { OperantError } from 'operant';
import * as v from 'valibot';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { appOn, define, payloads, runningApp } from '../support/apps.ts';
import { BACKENDS, REDIS, SQLITE } from '../support/backends.ts';

const Echo = define('echo', { run: (op) => op.payload });
const Other = define('other');

describe.each(BACKENDS)('scheduling on $name', (backend) => {
  it('stores an operation and resolves to the record that get gives', async () => {
    const app = appOn(backend.fresh(), [Echo]);
    const record = await app.schedule(Echo, 'in 1 week', { userId: 7 }, { tags: ['a'], queue: 'q', priority: 3 });
    expect(record).toMatchObject({
      name: 'echo',
      queue: 'q',
      state: 'scheduled',
      payload: { userId: 7 },
      attempts: 0,
      priority: 3,
      tags: ['a'],
      errors: [],
      queuedAt: null,
    });
    expect(record.shouldRunAt - record.createdAt).toBe(7 * 86_400_000);
    expect(await app.get(record.id)).toEqual(record);
    expect(await app.get('no such\0id')).toBeUndefined();
  });

  it('delivers dates, big integers, bytes and odd texts as they were sent', async () => {
    const app = await runningApp(backend.fresh(), [Echo]);
    const rich = {
      at: new Date(5),
      big: 2n ** 70n,
      bytes: Buffer.from([0, 255]),
      view: new Uint8Array([1, 2, 3]).subarray(1),
      map: new Map([[1, new Set(['a'])]]),
      none: undefined,
      nan: Number.NaN,
      half: '\ud800',
    };
    for (const payload of [
      rich,
      { empty: [], large: 2 ** 53 - 1, text: 'a\t\n\0\ud800😀\\' },
      '~[1]',
      null,
      undefined,
      'x'.repeat(1_000_000),
    ]) {
      expect(await app.result(await app.dispatch(Echo, payload))).toStrictEqual(payload);
    }
  });

  it('returns the existing record for a repeated id, and refuses other work under it', async () => {
    const app = appOn(backend.fresh(), [Echo, Other]);
    const repeats = await Promise.all(
      Array.from({ length: 20 }, () => app.dispatch(Echo, { a: 1, b: 2 }, { id: 'x' })),
    );
    repeats.push(await app.schedule(Echo, '1h', { b: 2, a: 1 }, { id: 'x' }));
    expect(repeats).toEqual(repeats.map(() => repeats[0]));
    await expect(app.dispatch(Echo, { a: 2 }, { id: 'x' })).rejects.toMatchObject({ code: 'ID_CONFLICT', id: 'x' });
    await expect(app.dispatch(Other, { a: 1, b: 2 }, { id: 'x' })).rejects.toThrow('another class, echo');
    expect(await app.counts()).toMatchObject({ scheduled: 1 });
  });

  it('stores many in order, and none if one is refused', async () => {
    const app = appOn(backend.fresh(), [Echo]);
    const records = await app.scheduleMany(Echo, [
      ...payloads(2500),
      { payload: 1, id: 'x', at: '1h' },
      { payload: 1, id: 'x' },
    ]);
    expect(records.slice(0, 2500).map((record) => record.payload)).toEqual(payloads(2500).map((item) => item.payload));
    expect(records[2501]).toEqual(records[2500]);
    await expect(app.scheduleMany(Echo, [...payloads(1500), { payload: () => {} }])).rejects.toThrow(
      /items\[1500\].*payload is a function/,
    );
    await expect(app.scheduleMany(Echo, [...payloads(1500), { payload: 2, id: 'x' }])).rejects.toMatchObject({
      code: 'ID_CONFLICT',
    });
    expect(await app.scheduleMany(Echo, [])).toEqual([]);
    expect(await app.counts()).toMatchObject({ scheduled: 2501 });
  });

  it('lets calls that were not awaited end when the app closes', async () => {
    const place = backend.fresh();
    const app = appOn(place, [Echo]);
    const dispatched = app.dispatch(Echo, 1);
    await app.close();
    expect(await appOn(place, [Echo]).get((await dispatched).id)).toBeDefined();
    await expect(app.dispatch(Echo, 2)).rejects.toMatchObject({ code: 'CLOSED' });
  });
});

describe('payload schemas', () => {
  it.each([
    ['zod', z.object({ user: z.object({ id: z.number() }) })],
    ['valibot', v.object({ user: v.object({ id: v.number() }) })],
    ['an asynchronous one', z.object({ user: z.object({ id: z.number() }) }).refine(async () => true)],
  ])('validate with %s, and leave out the keys that they ignore', async (_, payload) => {
    const Checked = define('checked', { payload, queue: () => {}, run: (op) => op.payload });
    const app = await runningApp(SQLITE.fresh(), [Checked]);
    await expect(app.dispatch(Checked, { user: { id: '7' } })).rejects.toMatchObject({
      code: 'INVALID_PAYLOAD',
      message: expect.stringContaining('payload.user.id'),
    });
    const { id } = await app.dispatch(Checked, { user: { id: 7, passwordHash: 'secret', save() {} } });
    expect((await app.get(id)).payload).toEqual({ user: { id: 7 } });
    expect(await app.result(id)).toEqual({ user: { id: 7 } });
  });

  it('apply a transform once on every attempt', async () => {
    const seen = [];
    const Cents = define('cents', {
      payload: z.object({ euros: z.number() }).transform(({ euros }) => ({ cents: euros * 100 })),
      backoff: 0,
      run: (op) => {
        if (seen.push(op.payload.cents++) < 2) throw new Error('again');
      },
    });
    const app = await runningApp(SQLITE.fresh(), [Cents]);
    const record = await app.dispatch(Cents, { euros: 2, note: 'ignored' });
    await app.result(record);
    expect([record.payload, seen]).toEqual([{ euros: 2 }, [200, 200]]);
  });
});

describe('bad input', () => {
  class User {}
  const nested = (depth) => (depth === 0 ? 1 : [nested(depth - 1)]);

  it.each([
    ['a time with no offset', (app) => app.schedule(Echo, '2030-01-01T09:00'), /no offset/],
    ['a bare number as a time', (app) => app.schedule(Echo, 5000), /ambiguous/],
    [
      'an instance in a payload',
      (app) => app.dispatch(Echo, { list: [new User()] }),
      /payload\.list\[0\] is an instance of User/,
    ],
    ['a payload that is too large', (app) => app.dispatch(Echo, 'é'.repeat(600_000)), /limit of 1024 KB/],
    ['a payload that is too deep', (app) => app.dispatch(Echo, nested(101)), /nested more than 100/],
    ['a misspelt option', (app) => app.dispatch(Echo, 1, { attempts: 3 }), /no option 'attempts'.*tries/],
    ['no tries', (app) => app.dispatch(Echo, 1, { tries: 0 }), /tries in this call is 0.*tries: 1/],
    ['a priority out of range', (app) => app.dispatch(Echo, 1, { priority: 1001 }), /from -1000 to 1000/],
    ['a queue with a colon', (app) => app.dispatch(Echo, 1, { queue: 'a:b' }), /colon/],
    [
      'too many tags',
      (app) => app.dispatch(Echo, 1, { tags: Array.from({ length: 51 }, (_, n) => `${n}`) }),
      /limit is 50/,
    ],
    ['a tag that is too long', (app) => app.dispatch(Echo, 1, { tags: ['x'.repeat(201)] }), /limit is 200/],
    ['an id with a line end', (app) => app.dispatch(Echo, 1, { id: 'a\n' }), /control characters/],
    ['a class that is not registered', (app) => app.dispatch(Other), /Add it to operations/],
    ['a name that is not registered', (app) => app.dispatch('ecco'), /This app has: echo/],
    ['a transaction', (app) => app.dispatch(Echo, 1, { tx: { query() {} } }), /needs the PostgreSQL store/],
  ])('is refused, and nothing is stored: %s', async (_, call, message) => {
    const app = appOn(REDIS.fresh(), [Echo]);
    const error = await call(app).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(OperantError);
    expect(error.message).toMatch(message);
    expect((await app.list()).items).toEqual([]);
  });
});

it('refuses all of a long list, which is stored in parts, for a fault in its last item', async () => {
  const app = appOn(SQLITE.fresh(), [define('task')]);
  await app.dispatch('task', 0, { id: 'taken' });
  for (const [last, code] of [
    [{ id: 'taken' }, 'ID_CONFLICT'],
    [{ id: 'first' }, 'ID_CONFLICT'],
    [{ after: 'missing' }, 'NOT_FOUND'],
  ])
    await expect(
      app.scheduleMany('task', [{ id: 'first' }, ...payloads(10_000), { payload: 1, ...last }]),
    ).rejects.toMatchObject({ code });
  expect(await app.counts()).toMatchObject({ scheduled: 1 });
  const records = await app.scheduleMany('task', [{ id: 'first' }, ...payloads(10_000), { after: 'first' }]);
  expect([records.length, records[10_000].payload, records.at(-1).state]).toEqual([10_002, 9999, 'waiting']);
});
