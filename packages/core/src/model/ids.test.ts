import fc from 'fast-check';
import { expect, it } from 'vitest';
import { newId } from './ids.ts';

it('makes ids that sort in the order made, whatever the clock does', () => {
  const property = fc.property(fc.array(fc.tuple(fc.nat(50), fc.nat(1500))), (bursts) => {
    const ids = bursts.flatMap(([time, count]) => Array.from({ length: count }, () => newId(1.8e12 + time)));
    expect(ids.every((id, index) => id.length === 22 && id > (ids[index - 1] ?? ''))).toBe(true);
  });
  fc.assert(property, { numRuns: 30 });
});
