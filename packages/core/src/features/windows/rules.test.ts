import { expect, it } from 'vitest';
import { sampleRow } from '../../../test/sample-row.ts';
import { revise } from '../../model/next-row.ts';
import { parseWindow } from './options.ts';
import { alignToWindow, deferOrExpire } from './rules.ts';

const inWindow = (options) => sampleRow({ policy: { window: parseWindow('window', options) } });
const NIGHT = { from: '22:00', to: '06:00' };

// 1 March 2027 is a Monday. Berlin's clocks go from 02:00 to 03:00 on 28 March.
it.each([
  [NIGHT, '03-01T12:00', '03-01T22:00'],
  [NIGHT, '03-01T22:00', undefined],
  [NIGHT, '03-02T05:59', undefined],
  [NIGHT, '03-02T06:00', '03-02T22:00'],
  [{ ...NIGHT, days: 'fri' }, '03-06T05:00', undefined],
  [{ days: 'sat-sun' }, '03-01T00:00', '03-06T00:00'],
  [{ from: '9am', to: '5pm', timezone: 'Europe/Berlin' }, '03-27T17:00', '03-28T07:00'],
  [{ from: '02:30', to: '04:00', timezone: 'Europe/Berlin' }, '03-28T00:00', '03-28T01:00'],
])('the window %j, at %s UTC, defers a start until %s', (options, time, opening) => {
  const instant = (text) => Date.parse(`2027-${text}Z`);
  const row = inWindow(options);
  expect(deferOrExpire(row, instant(time))?.until.at).toBe(opening && instant(opening));
  expect(alignToWindow(revise(row, { shouldRunAt: instant(time) })).shouldRunAt).toBe(instant(opening ?? time));
});

it.each([
  ['scheduled', 25, undefined],
  ['scheduled', 26, 'canceled'],
  ['queued', 26, 'canceled'],
  ['running', 26, undefined],
])('an operation that is %s, with a deadline at 25, is at %i refused as %s', (state, now, kind) => {
  expect(deferOrExpire(sampleRow({ state, features: { expires: { at: 25 } } }), now)?.kind).toBe(kind);
});
