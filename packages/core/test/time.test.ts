import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { StoreClock } from '../src/time/clock.ts';
import { parseCron } from '../src/time/cron.ts';
import { parseDuration } from '../src/time/duration.ts';
import { parseWhen } from '../src/time/when.ts';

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

describe('a time', () => {
  it.each([
    '2030-05-01T09:00:00Z',
    ' 2030-05-01t09:00z ',
    '2030-05-01 11:00:00+02',
    '2030-05-01T11:00:00,000+0200',
    '2030-05-01 04:30 -04:30',
    '2030-05-01 09:00 UTC',
  ])('%j is read', (text) => {
    expect(parseWhen('when', text)).toEqual({ at: Date.UTC(2030, 4, 1, 9) });
  });

  it.each([
    ['2030-05-01T09:00', /no offset/],
    ['2030-05-01', /no offset/],
    ['1700000000', /ambiguous/],
    ['2030-02-30T09:00Z', /exists/],
    ['2030-05-01T25:00Z', /exists/],
    [new Date(Number.NaN), /exists/],
    ['01/05/2030', /ISO time/],
    [undefined, /ISO time/],
  ])('%j is refused with the cause', (value, cause) => {
    expect(() => parseWhen('when', value)).toThrow(cause);
  });

  it('comes back from its ISO form', () => {
    const date = fc.date({ min: new Date(0), max: new Date('9999-12-31'), noInvalidDate: true });
    fc.assert(
      fc.property(date, (at) => void expect(parseWhen('when', at.toISOString())).toEqual({ at: at.getTime() })),
    );
  });
});

describe('a cron expression in New York', () => {
  function ticks(expression, from, until) {
    const next = parseCron(expression, 'america/new_york');
    const found = [];
    for (let at = next(Date.parse(from) - 1); at < Date.parse(until); at = next(at))
      found.push(new Date(at).toISOString().slice(11, 16));
    return found;
  }

  it('ticks once in the hour that comes twice, unless it ticks every hour', () => {
    expect(ticks('30 1 * * *', '2027-11-07T00:00Z', '2027-11-08T00:00Z')).toEqual(['05:30']);
    expect(ticks('*/15 * * * *', '2027-11-07T05:00Z', '2027-11-07T07:00Z')).toHaveLength(8);
  });

  it('ticks once for a time that is skipped', () => {
    expect(ticks('30 2 * * *', '2027-03-14T00:00Z', '2027-03-15T00:00Z')).toEqual(['07:30']);
  });
});

describe("the store's clock", () => {
  it('is followed when it steps either way, and never run ahead of', async () => {
    let offset = 1e12;
    const clock = new StoreClock(async () => Math.floor(performance.now() + offset));
    for (const step of [0, 3_600_000, -7_200_000]) {
      offset += step;
      await clock.sync();
      const behind = -clock.now() + performance.now() + offset;
      expect(behind).toSatisfy((ms) => ms >= 0 && ms < 60_000);
    }
  });
});
