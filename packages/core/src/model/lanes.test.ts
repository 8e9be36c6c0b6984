import { expect, it } from 'vitest';
import { sampleRow } from '../../test/sample-row.ts';
import { DAY } from '../base/time/duration.ts';
import { keepOf, laneOf } from './lanes.ts';

it.each([
  ['finished', {}, null, 7 * DAY],
  ['canceled', {}, null, 7 * DAY],
  ['failed', {}, null, Infinity],
  ['finished', { finished: 0 }, null, 0],
  ['finished', { finished: null }, null, Infinity],
  ['failed', { failed: 5 }, null, 5],
  ['finished', { finished: 0 }, { spared: true }, Infinity],
])('an operation that is %s, with keep %j and the state %j, is kept for %d ms', (state, keep, features, ms) => {
  expect(keepOf(state, laneOf(sampleRow({ state, policy: { keep }, features })))).toBe(ms);
});
