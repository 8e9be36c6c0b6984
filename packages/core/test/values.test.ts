import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { acceptPayload } from '../src/definition/payload.ts';
import { decode, encode } from '../src/values/codec.ts';

const ROOM = 1_000_000;

describe('the codec', () => {
  const key = fc.string({ unit: 'binary' }).filter((text) => text !== '__proto__');
  const anything = fc.anything({
    key,
    withBigInt: true,
    withDate: true,
    withMap: true,
    withSet: true,
    withTypedArray: true,
    withSparseArray: false,
    withNullPrototype: true,
    stringUnit: fc.nat(0xffff).map((code) => String.fromCharCode(code)),
  });

  it('gives back any value, through UTF-8, as one line with no tab or NUL', () => {
    const property = fc.property(anything, (value) => {
      const text = encode('payload', value, ROOM);
      expect(['\t', '\n', '\0'].filter((character) => text.includes(character))).toEqual([]);
      expect(decode(Buffer.from(text).toString())).toStrictEqual(value);
    });
    fc.assert(property, { numRuns: 1000 });
  });

  it('stores plain data as JSON', () => {
    expect(encode('payload', { a: [1, 'b', null] }, ROOM)).toBe('{"a":[1,"b",null]}');
  });

  it('stores none of the memory around a view', () => {
    const memory = Buffer.from('secret, shown, secret');
    for (const view of [memory.subarray(8, 13), new Uint8Array(memory.buffer, memory.byteOffset + 8, 5)]) {
      const back = decode(encode('payload', view, ROOM));
      expect(back).toStrictEqual(view);
      expect(encode('payload', view, ROOM).length).toBeLessThan(100);
    }
  });

  it.each([
    [{ a: [{ b: () => {} }] }, 'payload.a[0].b is a function'],
    [{ a: Promise.resolve() }, 'payload.a is an instance of Promise'],
    [{ [Symbol('s')]: 1 }, 'payload is an object with a symbol'],
  ])('refuses %o with its path', (value, message) => {
    expect(() => encode('payload', value, ROOM)).toThrow(message);
  });

  it('neither unfolds shared parts without end nor walks a vast hollow array', () => {
    let doubling = [1];
    for (let depth = 0; depth < 60; depth++) doubling = [doubling, doubling];
    expect(encode('payload', doubling, ROOM).length).toBeLessThan(1000);
    expect(() => encode('payload', Array(2 ** 32 - 1), ROOM)).toThrow('larger than the limit');
  });
});

describe('what is stored of an input', () => {
  const stored = async (schema, input) => (await acceptPayload({ schema, label: 'A' }, input)).value;
  const secret = { hash: 'x' };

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
