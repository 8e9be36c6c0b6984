import { expect, it } from 'vitest';
import { sampleRow } from '../../../test/sample-row.ts';
import { revise } from '../../model/next-row.ts';
import { decideOnKey } from './insert-keyed.ts';

it.each([
  ['scheduled', {}, {}, 'holder'],
  ['scheduled', {}, { replaces: true }, 'replacement'],
  ['running', {}, {}, 'holder'],
  ['running', {}, { replaces: true }, 'successor'],
  ['running', {}, { isCaller: true }, 'successor'],
  ['running', { uniqueFor: 50 }, { isCaller: true }, 'holder'],
  ['finished', {}, {}, 'new row'],
  ['finished', { uniqueFor: 31 }, { replaces: true }, 'holder'],
  ['finished', { uniqueFor: 30 }, {}, 'new row'],
])('a key whose holder is %s with %j, in a call with %j, gives the %s', (state, own, call, expected) => {
  const holder = sampleRow({ state, features: { key: 'k', ...own } });
  const row = revise(sampleRow({ features: { key: 'k' } }), { createdAt: 100, payload: '2' });
  const { next, replaced } = decideOnKey(row, [holder], !!call.replaces, call.isCaller ? holder.id : undefined);
  expect([next, replaced]).toMatchObject(
    {
      holder: [holder, undefined],
      'new row': [row, undefined],
      replacement: [{ id: holder.id, payload: '2' }, holder],
      successor: [{ id: row.id, state: 'waiting', features: { after: { tail: [holder.id] } } }, undefined],
    }[expected],
  );
});
