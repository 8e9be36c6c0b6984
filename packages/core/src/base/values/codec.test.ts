import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { decode, encode } from './codec.ts';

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
