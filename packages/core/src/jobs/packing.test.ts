import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { sampleRow } from '../../test/sample-row.ts';
import { pack } from './packing.ts';

describe('packing', () => {
  it('keeps kinds apart and each in order, and leaves a job for every slot', () => {
    const kind = fc.record({
      name: fc.constantFrom('a', 'slow'),
      queue: fc.constantFrom('p', 'q'),
      priority: fc.nat(1),
    });
    const property = fc.property(
      fc.array(kind, { maxLength: 600, size: 'max' }),
      fc.integer({ min: 1, max: 200 }),
      (kinds, slots) => {
        const rows = kinds.map((policy) => sampleRow({ policy }));
        const jobs = pack(rows, { backlog: rows.length, slots, slow: new Set(['slow']) });
        const kindOf = ({ policy }) => `${policy.name} ${policy.queue} ${policy.priority}`;
        const byKind = (list) => list.toSorted((a, b) => kindOf(a).localeCompare(kindOf(b))).map(({ id }) => id);
        expect(byKind(jobs.flat())).toEqual(byKind(rows));
        expect(jobs.length).toBeGreaterThanOrEqual(Math.min(slots, rows.length));
        expect(
          jobs.filter((job) => new Set(job.map(kindOf)).size > 1 || (job[0].policy.name === 'slow' && job.length > 1)),
        ).toEqual([]);
      },
    );
    fc.assert(property, { numRuns: 50 });
  });
});
