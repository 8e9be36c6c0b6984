import fc from 'fast-check';
import { expect, it } from 'vitest';
import { planRange } from './range.ts';

const DAY = 86_400_000;
const age = fc.oneof(fc.nat(3_600_000), fc.nat(40 * DAY));

it('covers a range once, with tallies that are still kept and that lie within one point', () => {
  const step = fc.option(fc.integer({ min: 60, max: 1440 }), { nil: undefined });
  fc.assert(
    fc.property(fc.integer({ min: 1.7e12, max: 1.9e12 }), age, age, step, (now, one, other, minutes) => {
      const asked = {
        from: now - Math.max(one, other),
        to: now - Math.min(one, other),
        step: minutes && minutes * 60_000,
      };
      const { from, to, step, spans } = planRange(asked, now);
      expect(from).toBeLessThanOrEqual(Math.max(asked.from, now - 31 * DAY));
      expect(to).toBeGreaterThanOrEqual(asked.to);
      expect([from, ...spans.map((span) => span.to)]).toEqual([...spans.map((span) => span.from), to]);
      for (const span of spans) {
        expect([span.from % span.tier.step, span.to % span.tier.step, (step ?? 0) % span.tier.step]).toEqual([0, 0, 0]);
        expect(span.from).toBeGreaterThan(now - span.tier.keptFor - span.tier.step);
      }
    }),
  );
});
