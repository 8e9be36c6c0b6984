import fc from 'fast-check';
import { expect, it } from 'vitest';
import { toJson } from './json.ts';

it('writes what is JSON already as JSON does', () => {
  fc.assert(
    fc.property(fc.jsonValue(), (value) => toJson(value) === JSON.stringify(value)),
    { seed: 1 },
  );
});

it('writes any value as JSON that parses', () => {
  const kinds = {
    withBigInt: true,
    withDate: true,
    withMap: true,
    withSet: true,
    withTypedArray: true,
    withBoxedValues: true,
    withSparseArray: true,
  };
  fc.assert(
    fc.property(fc.anything(kinds), (value) => JSON.parse(toJson(value)) !== undefined),
    { seed: 1 },
  );
});

it('writes a shared object each time, but not without end', () => {
  let doubling = { leaf: 1 };
  expect(toJson([doubling, doubling])).toBe('[{"leaf":1},{"leaf":1}]');
  for (let level = 0; level < 60; level++) doubling = { a: doubling, b: doubling };
  expect(toJson(doubling)).toContain('[Repeated]');
});
