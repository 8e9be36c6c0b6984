import { expect, it } from 'vitest';
import { sampleRow } from '../../test/sample-row.ts';
import { GroupDecision } from './decision.ts';
import { GROUP } from './group-state.ts';
import { Report } from './report.ts';

const NOW_MS = 10_000;
const TWO_AT_ONCE = { concurrency: 2, rate: null };
const TWO_A_SECOND = { concurrency: null, rate: { max: 2, per: 1000 } };
const SENT = { job: 'j0', since: 1, queued: 'x', running: '', unstarted: 1 };
const STARTED = { job: 'j1', since: 1, queued: '', running: 'y', unstarted: 0 };

const { policy } = sampleRow();
const waiting = (features = {}) => ({
  ...sampleRow({ state: 'waiting', features: { lane: 'w', ...features } }),
  policy,
});

/** Grants permits to a lane that has these rows, and gives the places in the lane of the rows under each permit. */
function decide(rows, limit, { stored = {}, reported = {}, isOrdered = false, ...ofContext } = {}) {
  const identity = { name: 'a', group: null, limit, isOrdered };
  const data = { ...identity, permits: [], starts: [], pausedUntil: 0, checkAt: NOW_MS + 30_000, ...stored };
  const context = {
    clock: { now: () => NOW_MS },
    leaseMs: 30_000,
    slots: 10,
    permitSize: () => 1,
    mayQueue: () => true,
    ...ofContext,
  };
  const decision = new GroupDecision(
    Object.assign(new Report('w'), reported),
    { kind: GROUP, key: 'w', data },
    identity,
    context,
  );
  decision.grant(Object.assign(decision.planFront(100), { waiting: rows, hasMoreWaiting: false }), new Set());
  return { permits: decision.granted.map((own) => own.map((row) => rows.indexOf(row))), wakeAt: decision.wakeAt };
}

it.each([
  ['an idle group', TWO_AT_ONCE, {}, [[0], [1]], Infinity],
  ['permits that are out', TWO_AT_ONCE, { stored: { permits: [SENT, STARTED] } }, [], Infinity],
  [
    'a permit that was given up',
    TWO_AT_ONCE,
    { stored: { permits: [STARTED] }, reported: { ended: ['j1'] } },
    [[0], [1]],
    Infinity,
  ],
  ['a stored pause', TWO_AT_ONCE, { stored: { pausedUntil: 12_000 } }, [], 12_000],
  ['a new pause', TWO_AT_ONCE, { reported: { pauseUntil: 11_000 } }, [], 11_000],
  ['starts within the span', TWO_A_SECOND, { stored: { starts: [[9500, 9500, 2]] } }, [], 10_500],
  ['starts that have left the span', TWO_A_SECOND, { stored: { starts: [[9000, 9000, 2]] } }, [[0], [1]], Infinity],
  ['one sent and not started', TWO_A_SECOND, { stored: { permits: [SENT] } }, [[0]], Infinity],
  [
    'one that started and ended',
    TWO_A_SECOND,
    { stored: { permits: [SENT] }, reported: { ended: ['j0'] } },
    [[0]],
    Infinity,
  ],
  ['runs that are rather quick', TWO_AT_ONCE, { permitSize: () => 10 }, [[0, 1], [2]], Infinity],
  ['runs that are very quick', TWO_AT_ONCE, { permitSize: () => 250 }, [[0, 1, 2]], Infinity],
  ['very quick runs under a rate', TWO_A_SECOND, { permitSize: () => 250 }, [[0], [1]], Infinity],
  ['a process that cannot call the hook', TWO_AT_ONCE, { mayQueue: () => false }, [], Infinity],
])('with %s, it grants what is free, from the front', (_case, limit, given, permits, wakeAt) => {
  expect(decide([waiting(), waiting(), waiting()], limit, given)).toEqual({ permits, wakeAt });
});

it('lets none overtake the first of an ordered group that is held', () => {
  const held = sampleRow({ state: 'held', features: { lane: 'w' } });
  expect(decide([held, waiting()], { concurrency: 1, rate: null }, { isOrdered: true }).permits).toEqual([]);
});

it('passes over a tick that may not overlap with a running one', () => {
  const stored = { permits: [{ ...STARTED, schedule: 's' }] };
  expect(decide([waiting({ solo: true, schedule: 's' }), waiting()], TWO_AT_ONCE, { stored }).permits).toEqual([[1]]);
});
