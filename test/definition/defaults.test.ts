import { randomUUID } from 'node:crypto';
import { type } from 'arktype';
import { createTestApp } from 'operant/testing';
import * as v from 'valibot';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { define, runningApp } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';

const Keyed = z.object({ key: z.string().default(() => randomUUID()) });

class Box {
  constructor(content) {
    this.content = content;
  }
}

/** A class that fails its first try, and the payloads that its hook and its runs have seen. */
function watched(payload, options = {}) {
  const seen = [];
  const note = (op) => void seen.push(op.payload);
  const run = (op) => note(op) ?? (op.attempt === 1 && op.retry({ after: 1 }));
  return { seen, Task: define('task', { payload, queue: note, run, ...options }) };
}

it.each(BACKENDS)('keeps a random default for every attempt, and makes the key from it, on $name', async (backend) => {
  const { seen, Task } = watched(Keyed, { key: ({ key }) => key });
  const app = await runningApp(backend.fresh(), [Task]);
  const record = await app.dispatch(Task, {});
  await app.result(record);
  expect(seen).toEqual(Array(4).fill({ key: record.key }));
});

describe('every attempt sees the same payload', () => {
  it.each([
    ['a default of the time', z.object({ at: z.date().default(() => new Date()) }), {}],
    ['a default for an undefined', Keyed, { key: undefined }],
    ['defaults in a list', z.object({ all: z.array(Keyed) }), { all: [{}, { key: 'given' }, {}] }],
    ['a default for the whole', z.string().default(() => randomUUID()), undefined],
    ['a default that is transformed', Keyed.transform(({ key }) => ({ path: `/${key}` })), {}],
    [
      'a default that comes before a transform of its field',
      z.object({
        n: z
          .number()
          .prefault(Math.random)
          .transform((n) => n * 2),
      }),
      {},
    ],
    [
      'a transform that adds an id',
      z.object({ n: z.number() }).transform((own) => ({ ...own, id: randomUUID() })),
      { n: 1 },
    ],
    ['a transform that reads the clock', z.number().transform((delay) => ({ until: Date.now() + delay })), 5],
    ['a fallback', z.object({ key: z.uuid().catch(() => randomUUID()) }), { key: 'none' }],
    ['a default within an instance', Keyed.transform(({ key }) => new Box(key)), {}],
    ['a default that becomes an instance', z.object({ box: Keyed.shape.key.transform((key) => new Box(key)) }), {}],
    ['a default within a map', z.map(z.string(), Keyed), new Map([['a', {}]])],
    ['valibot', v.object({ key: v.optional(v.string(), () => randomUUID()) }), {}],
    ['arktype', type({ key: type('string').default(() => randomUUID()) }), {}],
  ])('with %s', async (_, schema, input) => {
    const { seen, Task } = watched(schema);
    const app = createTestApp({ operations: [Task] });
    await app.dispatch(Task, input);
    await app.drain();
    await new Promise((resolve) => setTimeout(resolve, 2));
    await app.advance('1s');
    expect(seen).toEqual(Array(4).fill(seen[0]));
  });
});

it('gives each tick, item and replacement a default of its own', async () => {
  const keys = [];
  const Task = define('task', { payload: Keyed, run: (op) => void keys.push(op.payload.key) });
  const app = createTestApp({ operations: [Task], now: '2030-01-01T00:30Z' });
  await app.repeat(Task, { cron: '@hourly', payload: {} });
  await app.scheduleMany(Task, [{ payload: {} }, { payload: {} }]);
  await app.dispatch(Task, {}, { key: 'k' });
  await app.dispatch(Task, { key: 'given' }, { key: 'k', ifExists: 'replace' });
  await app.advance('3h');
  expect([new Set(keys).size, keys.includes('given')]).toEqual([6, true]);
});

it('takes a call again with its id, though its default differs', async () => {
  const app = createTestApp({ operations: [define('task', { payload: Keyed })] });
  expect(await app.dispatch('task', {}, { id: 'x' })).toEqual(await app.dispatch('task', {}, { id: 'x' }));
});

it('keeps the default of a message for every replay, and refuses a message that a transform would change', async () => {
  const seen = [];
  const messages = { plain: Keyed, varying: z.number().transform(() => randomUUID()) };
  const run = async (op) => {
    seen.push(await op.receive('plain'));
    await op.sleep('rest', '1s');
  };
  const app = createTestApp({ operations: [define('task', { messages, run })] });
  const { id } = await app.dispatch('task');
  await expect(app.send(id, 'varying', 1)).rejects.toThrow('gives another value each time');
  await app.send(id, 'plain', {});
  await app.advance('2s');
  expect(seen).toEqual([{ key: expect.any(String) }, seen[0]]);
});
