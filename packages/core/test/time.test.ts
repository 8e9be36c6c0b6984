import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { ticksDue } from '../src/recurring/ticks.ts';
import { StoreClock } from '../src/time/clock.ts';
import { cronOf } from '../src/time/cron.ts';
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

describe('ticks', () => {
  it.each([
    ['last', 210, [3], 4],
    ['all', 210, [0, 1, 2, 3], 4],
    ['skip', 210, [], 4],
    ['skip', 181, [3], 4],
    ['last', 1_000_000, [16_666], 16_667],
  ])('that were missed are dealt with as %s says, %i minutes on', (missed, minutes, hours, next) => {
    const due = ticksDue(cronOf({ cron: '@hourly', timezone: 'UTC' }), missed, 0, minutes * 60_000, 100);
    expect(due).toEqual({ ticks: hours.map((hour) => hour * 3_600_000), next: next * 3_600_000 });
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
