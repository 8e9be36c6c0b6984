import { describe, expect, it } from 'vitest';
import { ERROR, sampleRow } from '../../test/sample-row.ts';
import { cancel, end, refuse } from './end.ts';
import { UNSENT } from './ids.ts';
import { unqueue } from './moves.ts';
import { hasEnded, STATES } from './row.ts';
import { annotate, claim, enqueue, hold, reschedule, retry, touch, unhold, withFeatureState } from './transitions.ts';

const NO = undefined;

describe('from each state', () => {
  // The columns: running, queued, scheduled, waiting, held, failed, finished, canceled.
  it.each([
    ['claim', (row) => claim(row, 'j', 'L', 100), [NO, 'running', NO, NO, NO, NO, NO, NO]],
    ['a claim for another job', (row) => claim(row, 'other', 'L', 100), Array(8).fill(NO)],
    ['cancel', (row) => cancel(row, 100), [...Array(5).fill('canceled'), NO, NO, NO]],
    ['retry', (row) => retry(row, 100), [NO, NO, NO, NO, NO, 'scheduled', NO, 'scheduled']],
    ['reschedule', (row) => reschedule(row, 100), [NO, 'scheduled', 'scheduled', 'scheduled', 'held', NO, NO, NO]],
    ['hold', hold, [NO, 'held', 'held', 'held', NO, NO, NO, NO]],
    ['unhold', unhold, [NO, NO, NO, NO, 'scheduled', NO, NO, NO]],
    ['annotate', (row) => annotate(row, { progress: '1' }), STATES],
    ['touch', touch, STATES],
    ['withFeatureState', (row) => withFeatureState(row, { key: 'k' }), STATES],
  ])('%s leads where it should, without the old token and with its input unchanged', (_name, transition, expected) => {
    const rows = STATES.map((state) => Object.freeze(sampleRow({ state })));
    const next = rows.map((row) => transition(row));
    expect(next.map((row) => row?.state)).toEqual(expected);
    for (const row of next) {
      if (!row) continue;
      expect(row.token).toBe(UNSENT);
      expect([row.job !== null, row.lease !== null, row.finishedAt !== null]).toEqual([
        row.state === 'queued',
        row.state === 'running',
        hasEnded(row.state),
      ]);
    }
  });
});

describe('an attempt', () => {
  const attempt = (scheduled, kind) =>
    end(
      claim(enqueue(scheduled, 'j', 50), 'j', 'L', 60),
      { kind, error: ERROR, until: kind === 'postponed' ? { delay: 7 } : undefined, result: '1', reason: null },
      100,
    );

  it.each([
    [['finished'], {}, { state: 'finished', result: '1', queuedAt: 50, startedAt: 60, finishedAt: 100, attempts: 1 }],
    [['canceled'], {}, { state: 'canceled', finishedAt: 100, failures: 0 }],
    [['threw'], {}, { state: 'scheduled', shouldRunAt: 110, failures: 1, errors: [{ attempt: 1, at: 100 }] }],
    [['threw', 'threw', 'threw'], { tries: 3 }, { state: 'failed', finishedAt: 100, attempts: 3 }],
    [['failed'], {}, { state: 'failed', failures: 1 }],
    [['postponed', 'postponed'], { tries: 1 }, { state: 'scheduled', shouldRunAt: 107, failures: 0, attempts: 2 }],
    [['interrupted', 'interrupted', 'interrupted'], { tries: 1 }, { state: 'scheduled', shouldRunAt: 5, crashes: 0 }],
    [['unstarted'], { onInterrupt: 'fail' }, { state: 'scheduled', shouldRunAt: 5, attempts: 0 }],
    [['crashed', 'crashed'], { tries: 1 }, { state: 'scheduled', failures: 0, crashes: 2 }],
    [['crashed', 'crashed', 'crashed'], {}, { state: 'failed', errors: [{ code: 'INTERRUPTED' }] }],
    [['crashed'], { onInterrupt: 'fail' }, { state: 'failed' }],
    [['interrupted'], { onInterrupt: 'fail' }, { state: 'failed' }],
  ])('that ends as %j with %j gives %j', (endings, policy, expected) => {
    expect(endings.reduce(attempt, sampleRow({ policy }))).toMatchObject({ ...expected, job: null, lease: null });
  });

  it('keeps only the newest errors, and a retry gives back all the tries', () => {
    const failed = Array(40)
      .fill('threw')
      .reduce(attempt, sampleRow({ policy: { tries: 40 } }));
    expect(failed.errors.map((error) => error.attempt)).toEqual(Array.from({ length: 25 }, (_, n) => n + 16));
    expect(retry(failed, 200)).toMatchObject({ shouldRunAt: 200, failures: 0, attempts: 40, finishedAt: null });
  });

  it('never starts before it was queued, or ends before it started, whatever the clocks say', () => {
    const claimed = claim(sampleRow({ state: 'queued' }), 'j', 'L', 40);
    expect(cancel(claimed, 30)).toMatchObject({ queuedAt: 50, startedAt: 50, finishedAt: 50 });
  });
});

it.each([
  [
    { kind: 'postponed', until: { delay: 0 } },
    { state: 'scheduled', shouldRunAt: 101 },
  ],
  [
    { kind: 'postponed', until: { delay: 50 }, reason: 'Later.' },
    { shouldRunAt: 150, reason: 'Later.' },
  ],
  [
    { kind: 'canceled', reason: 'No.' },
    { state: 'canceled', shouldRunAt: 5 },
  ],
])('a start that is refused at 100 with %j gives %j', (ending, expected) => {
  expect(refuse(sampleRow({ state: 'queued' }), ending, 100, 100)).toMatchObject(expected);
});

describe('feature state', () => {
  const limited = (state) => sampleRow({ state, features: { lane: 'w' } });

  it.each([
    ['one that is due waits for a permit', () => limited('waiting'), 'permit'],
    ['queueing ends the wait', () => enqueue(limited('waiting'), 'j', 80), null],
    ['so does a hold', () => hold(limited('waiting')), null],
    ['and a cancel', () => cancel(limited('waiting'), 90), null],
    ['a lost job leaves no reason', () => unqueue(limited('queued')), null],
  ])('%s', (_rule, make, reasonCode) => {
    expect(make()).toMatchObject({ reasonCode, features: { lane: 'w' } });
  });

  it.each([
    ['counts from the due time', 'scheduled', (row) => row, 25],
    ['moves with a reschedule', 'scheduled', (row) => reschedule(row, 100), 120],
    ['is cleared by the first claim', 'running', (row) => row, undefined],
    ['is cleared by a retry', 'scheduled', (row) => retry(cancel(row, 30), 40), undefined],
  ])('a deadline %s', (_rule, state, change, deadline) => {
    expect(change(sampleRow({ state, features: { expires: { delay: 20 } } })).features.deadline).toBe(deadline);
  });

  it.each([
    [1, 'waiting'],
    [2, 'scheduled'],
  ])('with %i of two awaited operations ended, a retry leads to %s', (met, state) => {
    const features = { after: { length: 2, tail: ['a', 'b'] }, met };
    expect(retry(sampleRow({ state: 'canceled', features }), 100).state).toBe(state);
  });
});
