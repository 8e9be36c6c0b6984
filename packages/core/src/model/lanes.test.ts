import { expect, it } from 'vitest';
import { sampleRow } from '../../test/sample-row.ts';
import { laneOf, ownRetentionOf } from './lanes.ts';

it.each([
  ['finished', {}, null, 'default', undefined],
  ['failed', { finished: 0 }, null, 'default', undefined],
  ['finished', { finished: 0 }, null, 'own', 0],
  ['finished', { finished: null }, null, 'own', null],
  ['failed', { failed: 5 }, null, 'own', 5],
  ['finished', { finished: 0 }, { spared: true }, 'own', null],
  ['scheduled', { finished: 0 }, null, '=0:default', undefined],
  ['scheduled', {}, { lane: 'a' }, '~:default', undefined],
])(
  'an operation that is %s, with keep %j and the state %j, is in the lane %s, with the retention %s',
  (state, keep, features, lane, ms) => {
    const row = sampleRow({ state, policy: { keep }, features });
    expect([laneOf(row), ownRetentionOf(row)]).toEqual([lane, ms]);
  },
);
