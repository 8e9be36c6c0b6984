import { expect, it } from 'vitest';
import { sampleRow } from '../../../test/sample-row.ts';
import { enqueue } from '../../model/transitions.ts';
import { GroupDecision, noEvents } from './group-decision.ts';
import { LIMIT } from './group-state.ts';

const NOW_MS = 10_000;
const TWO_AT_ONCE = { concurrency: 2, rate: null };
const TWO_A_SECOND = { concurrency: null, rate: { max: 2, per: 1000 } };
const [SENT, STARTED] = [
  ['p0', 'x', 0],
  ['p1', 'y', 1],
];

const waiting = (features = {}) => sampleRow({ state: 'waiting', features: { line: 'w', ...features } });

function decide(limit, stored = {}, events = {}) {
  const identity = { name: 'a', group: null, limit };
  const data = { ...identity, places: [], starts: [], pausedUntil: 0, checkAt: NOW_MS + 30_000, ...stored };
  return new GroupDecision(
    { ...noEvents('w'), ...events },
    { kind: LIMIT, key: 'w', data },
    identity,
    NOW_MS,
    30_000,
    10,
  );
}

it.each([
  ['an idle group', TWO_AT_ONCE, {}, {}, 2, Infinity],
  ['permits that are out', TWO_AT_ONCE, { places: [SENT, STARTED] }, {}, 0, Infinity],
  ['a permit that was given up', TWO_AT_ONCE, { places: [SENT, STARTED] }, { released: ['p1'] }, 1, Infinity],
  ['a stored pause', TWO_AT_ONCE, { pausedUntil: 12_000 }, {}, 0, 12_000],
  ['a new pause', TWO_AT_ONCE, {}, { pauseUntil: 11_000 }, 0, 11_000],
  ['starts within the span', TWO_A_SECOND, { starts: [[9500, 9500, 2]] }, {}, 0, 10_500],
  ['starts that have left the span', TWO_A_SECOND, { starts: [[9000, 9000, 2]] }, {}, 2, Infinity],
  ['one sent and not started', TWO_A_SECOND, { places: [SENT] }, {}, 1, Infinity],
  ['one that started and ended', TWO_A_SECOND, { places: [SENT] }, { started: ['p0'], released: ['p0'] }, 1, 11_000],
])('with %s, it grants as many as are free, from the front', (_case, limit, stored, events, count, wakeAt) => {
  const [decision, front] = [decide(limit, stored, events), [waiting(), waiting(), waiting()]];
  expect(decision.grant(front, false)).toBe(true);
  expect([[...decision.granted.keys()], decision.wakeAt]).toEqual([front.slice(0, count), wakeAt]);
});

it('lets none overtake an operation whose hook is still to be called', () => {
  const decision = decide(TWO_AT_ONCE);
  decision.grant([sampleRow({ state: 'queued', features: { line: 'w' } }), waiting()], false);
  expect(decision.granted.size).toBe(0);
});

it('reads further to get past an operation that may not overlap with a running one', () => {
  const front = [waiting({ solo: true, schedule: 's' }), waiting()];
  const stored = { places: [[...STARTED, 's']] };
  const first = decide(TWO_AT_ONCE, stored);
  expect(first.grant(front.slice(0, 1), false)).toBe(false);
  const second = decide(TWO_AT_ONCE, stored, first.events);
  second.grant(front, false);
  expect([...second.granted.keys()]).toEqual([front[1]]);
});

it('frees the permits that no row has any more', () => {
  const decision = decide(TWO_AT_ONCE, { places: [SENT, STARTED] }, { verify: true });
  expect(decision.idsToVerify).toEqual(['x', 'y']);
  decision.verify([decision.holderOf(enqueue(waiting(), 'j', 1, 'p0')), decision.holderOf(undefined)], NOW_MS);
  expect(decision.state.places).toEqual([SENT]);
});

it('deletes the entry of a group that has nothing left', () => {
  const decision = decide(TWO_AT_ONCE, { places: [STARTED] }, { released: ['p1'] });
  decision.grant([], false);
  expect(decision.writes()).toMatchObject([{ kind: LIMIT, after: undefined }]);
});
