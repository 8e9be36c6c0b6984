import fc from 'fast-check';
import { expect, it } from 'vitest';
import { backoffAfter } from './backoff.ts';
import { DEFAULT_BACKOFF, DEFAULT_POLICY } from './policy.ts';

it.each([
  [500, 7, 1, 500],
  [DEFAULT_BACKOFF, 1, 0, 1000],
  [DEFAULT_BACKOFF, 3, 0, 9000],
  [DEFAULT_BACKOFF, 3, 1, 6750],
  [DEFAULT_BACKOFF, 9, 0, 3_600_000],
  [{ initial: 0, factor: 2, max: 10 }, 5000, 0, 0],
])('the backoff %j after %i failures, with a chance of %i, is %i ms', (backoff, failures, chance, wait) => {
  expect(backoffAfter({ ...DEFAULT_POLICY, backoff }, failures, chance)).toBe(wait);
});

it('takes off no more than a quarter', () => {
  const chances = fc.double({ min: 0, max: 1, noNaN: true });
  const property = fc.property(fc.integer({ min: 1, max: 5000 }), chances, (failures, chance) => {
    const full = Math.min(1000 * 3 ** (failures - 1), 3_600_000);
    expect(backoffAfter(DEFAULT_POLICY, failures, chance)).toSatisfy((wait) => wait >= full * 0.75 && wait <= full);
  });
  fc.assert(property);
});
