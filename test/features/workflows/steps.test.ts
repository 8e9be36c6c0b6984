import { setTimeout } from 'node:timers/promises';
import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { aborted, define, gate, reaches, runningApp } from '../../support/apps.ts';
import { BACKENDS } from '../../support/backends.ts';

describe.each(BACKENDS)('steps on $name', ({ fresh }) => {
  it('are skipped by a retry, also when they ran side by side, and go with their operation', async () => {
    const [place, done] = [fresh(), []];
    const run = async (task) => {
      const charge = await task.step('charge', () => done.push('charge') && { at: new Date(5), cents: 9n });
      await Promise.all(
        [1, 2, 3].map((n) => task.progress(n) && task.step(`mail ${n}`, async () => void done.push(n))),
      );
      await task.step('ship', () => {
        if (task.attempt === 1) throw new Error('not yet');
      });
      return charge;
    };
    const Task = define('task', { run, backoff: 0 });
    const app = await runningApp(place, [Task]);
    const record = await app.dispatch(Task);
    expect(await app.result(record)).toEqual({ at: new Date(5), cents: 9n });
    expect(done).toEqual(['charge', 1, 2, 3]);
    expect((await app.steps(record.id)).map(({ name }) => name)).toEqual([
      'charge',
      'mail 1',
      'mail 2',
      'mail 3',
      'ship',
    ]);
    await app.delete(record.id);
  });

  it.each([
    ['throws', () => Promise.reject(new Error('503'))],
    ['postpones', (task) => task.postpone({ for: 0 })],
  ])('that are under way when one beside them %s are stored, and not done again', async (_how, interrupt) => {
    const [interrupted, done] = [gate(), []];
    const charge = async (task) => {
      await task.step('charge', () => interrupted.opened.then(() => setTimeout(20)).then(() => done.push('charge')));
      await task.step('receipt', () => done.push(`receipt in attempt ${task.attempt}`));
    };
    const mail = (task) =>
      task.step('mail', () => {
        interrupted.open();
        return task.attempt === 1 && interrupt(task);
      });
    const Task = define('task', { run: (task) => Promise.all([charge(task), mail(task)]), backoff: 0 });
    const app = await runningApp(fresh(), [Task]);
    await app.result(await app.dispatch(Task));
    expect(done).toEqual(['charge', 'receipt in attempt 2']);
  });

  it('that nobody awaits, or that hang, neither end the process nor change how the attempt ended', async () => {
    const [begun, late] = [gate(), gate()];
    const run = async (task) => {
      void task.step('hangs', () => Promise.resolve(begun.open()).then(() => late.opened));
      await begun.opened;
      void late.opened.then(() => void task.step('too late', () => {}));
      throw new Error('503');
    };
    const Task = define('task', { run, tries: 1, timeout: 1000 });
    const app = await runningApp(fresh(), [Task]);
    const { id } = await app.dispatch(Task);
    await expect(app.result(id)).rejects.toThrow('503');
    // vitest fails on a rejection that is not handled.
    late.open();
    expect(await app.steps(id)).toEqual([]);
  });

  it('cannot be written by an attempt that has timed out', async () => {
    const [late, refused] = [gate(), gate()];
    const run = (task) =>
      task.attempt > 1
        ? task.step('work', () => 'second')
        : task.step('work', () => aborted(task.signal).then(() => late.opened)).catch(refused.open);
    const Task = define('task', { run, backoff: 0, timeout: 500, tries: 10 });
    const app = await runningApp(fresh(), [Task]);
    const { id } = await app.dispatch(Task);
    await reaches(app, id, 'finished');
    late.open('first');
    expect(await refused.opened).toMatchObject({ code: 'INTERRUPTED' });
    expect(await app.steps(id)).toEqual([{ name: 'work', result: 'second' }]);
  });
});

it.each([
  [
    'a name that is used twice',
    (task) => Promise.all([task.step('a', () => 1), task.step('a', () => 2)]),
    /another step has it/,
  ],
  [
    'a result that cannot be stored',
    (task) => task.step('a', () => 'x'.repeat(2 ** 21)),
    /is done, but cannot be recorded/,
  ],
])('fails with no retry on %s', async (_, run, message) => {
  const Task = define('task', { run });
  const app = createTestApp({ operations: [Task] });
  await app.dispatch(Task);
  await expect(app.drain()).rejects.toThrow(message);
});

it('starts afresh when its key is given a new payload', async () => {
  const seen = [];
  const Task = define('task', {
    run: async (task) => seen.push(await task.step('read', () => task.payload)) && task.postpone(),
  });
  const app = createTestApp({ operations: [Task] });
  for (const payload of [1, 2]) {
    await app.dispatch(Task, payload, { key: 'k', ifExists: 'replace' });
    await app.drain();
  }
  expect(seen).toEqual([1, 2]);
});
