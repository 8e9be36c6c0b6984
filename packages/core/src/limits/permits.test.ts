import { expect, it } from 'vitest';
import { afterAllEnded, afterLastStarted, afterReading } from './permits.ts';

const PERMIT = { job: 'j', since: 50, queued: 'a\nb', running: '', unstarted: 2 };
const QUEUED = { state: 'queued', job: 'j', startedAt: null };
const RUNNING = { state: 'running', job: null, startedAt: 60 };
const FINISHED = { ...RUNNING, state: 'finished' };
const CANCELED = { state: 'canceled', job: null, startedAt: null };

it.each([
  ['nothing has happened', { a: QUEUED, b: QUEUED }, { queued: 'a\nb', unstarted: 2 }, 0],
  ['nothing was read', {}, { queued: 'a\nb', unstarted: 2 }, 0],
  ['the first runs', { a: RUNNING, b: QUEUED }, { queued: 'b', running: 'a', unstarted: 1 }, 1],
  ['one runs, and the other has left', { a: RUNNING, b: CANCELED }, { queued: '', running: 'a', unstarted: 0 }, 1],
  ['both have ended', { a: FINISHED, b: FINISHED }, undefined, 2],
  ['one is gone, and may have started', { a: undefined, b: CANCELED }, undefined, 1],
  [
    'they are in another job, and started earlier',
    { a: { ...QUEUED, job: 'k', startedAt: 9 }, b: CANCELED },
    undefined,
    0,
  ],
])('compares a permit with its rows where %s', (_case, rows, permit, starts) => {
  expect(afterReading(PERMIT, new Map(Object.entries(rows)))).toEqual({
    permit: permit && { ...PERMIT, ...permit },
    starts,
  });
});

it('counts each start once, whichever reports of the slot arrive', () => {
  const started = afterLastStarted(PERMIT);
  expect(started).toMatchObject({ permit: { queued: '', running: 'b' }, starts: 2 });
  expect([afterAllEnded(started.permit).starts, afterAllEnded(PERMIT).starts]).toEqual([0, 2]);
});
