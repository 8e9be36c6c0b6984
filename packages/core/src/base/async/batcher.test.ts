import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Batcher } from './batcher.ts';

describe('the batcher', () => {
  it('answers each call, in batches that keep to their weight and their admission', async () => {
    const property = fc.asyncProperty(fc.array(fc.nat(30), { maxLength: 300, size: 'max' }), async (inputs) => {
      const batches = [];
      const batcher = new Batcher({
        send: async (batch) => batches.push(batch) && batch.map((input) => -input),
        weigh: () => 1 / 8,
        admission: () => {
          const seen = new Set();
          return (input) => !seen.has(input) && !!seen.add(input);
        },
      });
      expect(await Promise.all(inputs.map((input) => batcher.add(input)))).toEqual(inputs.map((input) => -input));
      expect(batches.filter((batch) => batch.length > 8 || new Set(batch).size < batch.length)).toEqual([]);
    });
    await fc.assert(property, { numRuns: 50 });
  });
});
