import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseWhen } from './when.ts';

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
