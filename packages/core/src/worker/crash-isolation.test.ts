import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { CrashIsolation } from './crash-isolation.ts';

describe('crash isolation', () => {
  it('lets in one suspect at a time, and one that crashed twice only alone', async () => {
    const property = fc.asyncProperty(
      fc.array(fc.tuple(fc.constantFrom(0, 0, 0, 1, 2), fc.nat(3)), { maxLength: 30, size: 'max' }),
      async (arrivals) => {
        const [gate, inside] = [new CrashIsolation(), []];
        const visit = async ([crashes, turns]) => {
          while (!gate.tryEnter(crashes) && (await gate.enter(crashes, new AbortController().signal)) !== undefined);
          inside.push(crashes);
          expect(
            inside.filter(Boolean).length <= 1 && (!inside.includes(2) || inside.length === 1),
            String(inside),
          ).toBe(true);
          for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
          inside.splice(inside.indexOf(crashes), 1);
          gate.leave(crashes);
        };
        await Promise.all(arrivals.map(visit));
      },
    );
    await fc.assert(property);
  });
});
