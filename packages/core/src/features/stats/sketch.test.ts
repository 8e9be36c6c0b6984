import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Sketch } from './sketch.ts';

const times = fc.array(fc.double({ min: 0.02, max: 1e9, noNaN: true }), { maxLength: 60 });

it('gives the percentiles of all parts within 2.5%, after they were stored and merged', () => {
  fc.assert(
    fc.property(fc.array(times, { minLength: 1, maxLength: 5 }), (parts) => {
      const merged = new Sketch();
      for (const part of parts) {
        const own = new Sketch();
        for (const ms of part) own.add(ms);
        merged.merge(`${own}`);
      }
      const all = parts.flat().sort((a, b) => a - b);
      expect(merged.count).toBe(all.length);
      for (const [name, found] of Object.entries(merged.percentiles())) {
        const exact = all[Math.ceil((Number(name.slice(1)) / 100) * all.length) - 1];
        if (exact === undefined) expect(found).toBeNull();
        else expect(Math.abs(found / exact - 1)).toBeLessThan(0.0251);
      }
    }),
  );
});

it('gives 0 for no time at all', () => {
  const sketch = new Sketch();
  sketch.add(0);
  expect(sketch.percentiles()).toEqual({ p50: 0, p95: 0, p99: 0 });
});
