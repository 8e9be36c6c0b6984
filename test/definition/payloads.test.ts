import { randomUUID } from 'node:crypto';
import { type } from 'arktype';
import fc from 'fast-check';
import { createTestApp } from 'operant/testing';
import * as v from 'valibot';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { define, runningApp } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';

const secret = { hash: 'x' };
const Folder = z.object({ folder: z.string().default('tmp') });
const toPath = ({ folder }) => ({ path: `${folder}/${randomUUID()}` });
const copied = (schema) => z.preprocess((row) => ({ ...row }), schema);

async function stored(schema, input) {
  const Task = define('task', { payload: schema });
  const app = createTestApp({ operations: [Task] });
  const { payload } = await app.get((await app.dispatch(Task, input)).id);
  await app.close();
  return payload;
}

it.each(BACKENDS)('gives run() a key that a transform mixes with chance, on $name', async (backend) => {
  const Task = define('task', { payload: Folder.transform(toPath), run: (op) => op.payload.path });
  const app = await runningApp(backend.fresh(), [Task]);
  const { id } = await app.dispatch(Task, { folder: 'invoices', ...secret });
  expect([await app.result(id), (await app.get(id)).payload]).toEqual([
    expect.stringMatching(/^invoices\//),
    { folder: 'invoices' },
  ]);
});

describe('what is stored of an input', () => {
  class Lazy {
    #data;
    constructor(data) {
      this.#data = data;
    }
    get data() {
      return this.#data;
    }
  }
  const Expiry = z.object({ until: z.number().optional() }).transform(({ until }) => ({ over: until < Date.now() }));
  const folder = { folder: 'invoices' };

  it.each([
    ['that equals its default today', Folder, { folder: 'tmp' }],
    ['under valibot', v.pipe(v.object({ folder: v.optional(v.string(), 'tmp') }), v.transform(toPath)), folder],
    ['under an asynchronous transform', Folder.transform(async (input) => toPath(input)), folder],
    ['in a list', z.object({ all: z.array(Folder.transform(toPath)) }), { all: [folder, folder] }],
    ['that will matter only later', Expiry, { until: 9e12 }],
    [
      'that only a refinement reads',
      z
        .any()
        .refine(({ ok = true }) => ok)
        .transform(() => 1),
      { ok: true },
    ],
    ['that is only tested for', z.any().transform((input) => ('flag' in input) + Math.random()), { flag: null }],
    ['that moves on unread', z.object({ meta: z.any() }).transform(({ meta }) => [meta]), { meta: { a: { b: 1 } } }],
    [
      'that an instance holds in private',
      z.object({ meta: z.any() }).transform(({ meta }) => new Lazy(meta)),
      { meta: { a: { b: 1 } } },
    ],
  ])('has a key %s, and no other', async (_, schema, input) => {
    expect(await stored(schema, { ...input, ...secret })).toStrictEqual(input);
  });

  it('has a key that will matter only later, behind a copy', async () => {
    expect(await stored(copied(Expiry), { until: 9e12 })).toEqual({ until: 9e12 });
  });

  it('has every key that a transform could choose at another time', async () => {
    const Price = z
      .looseObject({ until: z.number() })
      .transform((own) => (Date.now() < own.until ? own.sale : own.full));
    const input = { until: 9e12, sale: 5, full: 9 };
    expect(await stored(Price, input)).toEqual(input);
  });

  it('is as it was given, though the schema changes its input', async () => {
    const Cents = z.preprocess(
      (row) => Object.assign(row, { price: row.price * 100 }),
      z.object({ price: z.number() }),
    );
    const input = { price: 1 };
    expect([await stored(Cents, input), input]).toEqual([{ price: 1 }, { price: 1 }]);
  });

  it.each([
    ['copies it and adds chance', copied(Folder.transform(toPath))],
    ['clones it', z.preprocess((row) => structuredClone(row), Folder.transform(toPath))],
    ['is written in arktype', type({ folder: "string = 'tmp'" }).pipe(toPath)],
  ])('has a key that is needed where the schema %s', async (_, schema) => {
    expect(await stored(schema, folder)).toEqual(folder);
  });

  it.each([
    ['in lists', z.array(z.object({ id: z.number() })), [{ id: 1, ...secret }], [{ id: 1 }]],
    [
      'in maps',
      z.map(z.string(), z.object({ id: z.number() })),
      new Map([['a', { id: 1, ...secret }]]),
      new Map([['a', { id: 1 }]]),
    ],
    [
      'beside a default that differs each time',
      z.object({ id: z.number(), n: z.number().default(Math.random) }),
      { id: 1, ...secret },
      { id: 1 },
    ],
    [
      'under a transform that renames',
      z.object({ a: z.number() }).transform(({ a }) => ({ b: a })),
      { a: 1, ...secret },
      { a: 1 },
    ],
    [
      'beside a part that is passed through',
      z.object({ any: z.unknown(), at: z.date() }),
      { any: { deep: [secret] }, at: new Date(1), ...secret },
      { any: { deep: [secret] }, at: new Date(1) },
    ],
    [
      'that a preprocessor copies',
      z.preprocess((row) => ({ ...row }), z.object({ id: z.number() })),
      { id: 1, ...secret },
      { id: 1 },
    ],
    [
      'that a failed branch would keep',
      z.union([z.looseObject({ kind: z.literal('x') }), z.object({ id: z.number() })]),
      { id: 1, ...secret },
      { id: 1 },
    ],
    [
      'and keeps those that a transform only lists',
      z.object({ flags: z.any().transform(Object.keys) }),
      { flags: { x: 1, y: 1 }, ...secret },
      { flags: { x: 1, y: 1 } },
    ],
    [
      'of long lists under a transform',
      z.array(z.object({ a: z.number() }).transform(({ a }) => a)),
      Array.from({ length: 500 }, (_, a) => ({ a, ...secret })),
      Array.from({ length: 500 }, (_, a) => ({ a })),
    ],
    ['of a frozen row', z.object({ user: z.object({}) }), Object.freeze({ user: Object.freeze(secret) }), { user: {} }],
    [
      'that the output replaces',
      z.object({ id: z.number() }).transform((own) => ({ ...own, hash: 'y' })),
      { id: 1, ...secret },
      { id: 1 },
    ],
    ['that arktype is told to delete', type({ id: 'number', '+': 'delete' }), { id: 1, ...secret }, { id: 1 }],
  ])('leaves out ignored keys %s', async (_, schema, input, expected) => {
    expect(await stored(schema, input)).toStrictEqual(expected);
  });

  it('parses to the same output as the input does', async () => {
    const schema = z
      .object({ id: z.number(), rest: z.record(z.string(), z.unknown()) })
      .transform(({ id, rest }) => [id + 1, rest]);
    const property = fc.asyncProperty(
      fc.object(),
      fc.integer(),
      fc.object({ key: fc.stringMatching(/^[a-z]+$/) }),
      async (extra, id, rest) => {
        const input = { ...extra, id, rest };
        const kept = await stored(schema, input);
        expect([Object.keys(kept).sort(), schema.parse(kept)]).toEqual([['id', 'rest'], schema.parse(input)]);
      },
    );
    await fc.assert(property);
  });
});
