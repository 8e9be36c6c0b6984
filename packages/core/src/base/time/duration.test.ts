import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseDuration } from './duration.ts';

describe('a duration', () => {
  it.each([
    [250, 250],
    ['90s', 90_000],
    [' 1H 30M ', 5_400_000],
    ['1h30m', 5_400_000],
    ['1.5 Hours', 5_400_000],
    ['1 hour, and 30 mins', 5_400_000],
    ['in a week', 604_800_000],
    ['1\u00a0month', 2_592_000_000],
  ])('%j is %i ms', (text, ms) => {
    expect(parseDuration('x', text)).toBe(ms);
  });

  it.each(['', '90', '-5s', '1 dya 2h', '1,5h', '1h30', 'soon', '5s ago', '9999 years', -1, Number.NaN, null])(
    '%j is refused',
    (text) => {
      expect(() => parseDuration('x', text)).toThrow(/^x is .*, but /);
    },
  );

  it('is the sum of its terms, however they are spaced and cased', () => {
    const term = fc.tuple(
      fc.nat(99),
      fc.constantFrom('', ' '),
      fc.constantFrom(['ms', 1], ['Sec', 1000], ['MINUTES', 60_000], ['d', 86_400_000]),
    );
    const property = fc.property(
      fc.array(term, { minLength: 1 }),
      fc.constantFrom('', ' ', ', ', ' and '),
      (terms, glue) => {
        const text = terms.map(([amount, space, [unit]]) => amount + space + unit).join(glue);
        expect(parseDuration('x', text)).toBe(terms.reduce((sum, [amount, , [, ms]]) => sum + amount * ms, 0));
      },
    );
    fc.assert(property);
  });
});
