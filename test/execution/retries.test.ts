import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { define, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';

/** Resolves to the minute at which each attempt began, and to the record. */
async function attemptsOf(run, options) {
  const minutes = [];
  const note = (task) => minutes.push((app.now() - start) / 60_000) && run(task);
  const app = createTestApp({ operations: [define('task', { run: note, ...options })] });
  const start = app.now();
  app.expectFailure();
  const { id } = await app.dispatch('task');
  await app.advance('1d');
  return { minutes, record: await app.get(id) };
}

it('waits exactly as a list of backoffs says, and repeats the last', async () => {
  const { minutes } = await attemptsOf(() => Promise.reject(new Error('503')), {
    backoff: ['1m', '10m', '1h'],
    tries: 5,
  });
  expect(minutes).toEqual([0, 1, 11, 71, 131]);
});

it('has retry() cost a try, record its error and wait as told, even if it is caught', async () => {
  const lastTries = [];
  const run = (task) => {
    lastTries.push(task.isLastTry);
    try {
      task.retry({ after: task.attempt === 1 ? '7m' : null, error: new Error('429') });
    } catch {}
  };
  const { minutes, record } = await attemptsOf(run, { backoff: ['1m'], tries: 3 });
  expect([minutes, lastTries]).toEqual([
    [0, 7, 8],
    [false, false, true],
  ]);
  expect(record).toMatchObject({ state: 'failed', errors: Array(3).fill({ message: '429' }) });
});

it('uses the backoff when retry() is given a time that has passed', async () => {
  const { minutes } = await attemptsOf((task) => task.retry({ after: new Date(0) }), { backoff: ['1m'], tries: 2 });
  expect(minutes).toEqual([0, 1]);
});

it.each([[[]], [['soon']], [Array(101).fill('1s')]])('refuses the backoff %#', (backoff) => {
  expect(() => define('task', { backoff })).toThrow(/backoff/);
});

it('runs a debounced operation at most maxWait after the first call', async () => {
  const runs = [];
  const Class = define('index', {
    run: ({ payload }) => runs.push(payload),
    key: () => 'doc',
    ifExists: 'replace',
    maxWait: '5m',
  });
  const app = createTestApp({ operations: [Class] });
  for (let minute = 0; minute < 12; minute++) {
    await app.schedule(Class, 'in 2m', minute);
    await app.advance('1m');
  }
  await app.advance('1h');
  expect(runs).toEqual([4, 9, 11]);
});

it('refuses maxWait with nothing to replace', () => {
  expect(() => define('index', { key: () => 1, maxWait: '5m' })).toThrow(/needs ifExists: 'replace'/);
});

describe.each(BACKENDS)('on $name', ({ fresh }) => {
  it('a list of backoffs and the deadline of maxWait are stored', async () => {
    const Class = define('task', { run: () => Promise.reject(new Error('503')), backoff: [10, '1h'] });
    const app = await runningApp(fresh(), [Class]);
    const options = { key: 'k', ifExists: 'replace', maxWait: 300 };
    await app.schedule(Class, 'in 1h', 1, options);
    const { id } = await app.schedule(Class, 'in 2h', 2, options);
    const { shouldRunAt, startedAt } = await reaches(app, id, { state: 'scheduled', attempts: 2, payload: 2 });
    expect(Math.round((shouldRunAt - startedAt) / 60_000)).toBe(60);
  });
});
