import { describe, expect, it } from 'vitest';
import { appOn, countsReach, define, gate, runningApp } from '../support/apps.ts';
import { BACKENDS, SQLITE } from '../support/backends.ts';

describe.each(BACKENDS)('slots for each queue on $name', ({ fresh }) => {
  it('keep slow reports from taking the slots of mail', async () => {
    const { open, opened } = gate();
    const classes = [define('report', { run: () => opened }), define('mail')];
    const app = await runningApp(fresh(), classes, {}, { queues: { mail: 3, reports: 2 } });
    await app.scheduleMany('report', Array(300).fill({ queue: 'reports' }));
    await countsReach(app, { running: 2 });
    await app.scheduleMany('mail', Array(300).fill({ queue: 'mail' }));
    await countsReach(app, { running: 2, finished: 300 });
    open();
    await countsReach(app, { finished: 600 });
  });
});

it.each([
  [{ queues: ['a:2', ' b : 3 '] }, 5],
  [{ queues: ['a:2', 'b'] }, 12],
  [{ queues: { a: 5, b: 5 }, concurrency: 7 }, 7],
])('runs the worker %j with %i slots', async (options, running) => {
  const { open, opened } = gate();
  const app = await runningApp(SQLITE.fresh(), [define('task', { run: () => opened })], {}, options);
  for (const queue of 'ab') await app.scheduleMany('task', Array(20).fill({ queue }));
  await countsReach(app, { running, queued: 40 - running });
  open();
});

it.each([[['a:0']], [['a:many']], [['a:1', 'a:2']], [{}]])('refuses the queues %j', (queues) => {
  expect(() => appOn(SQLITE.fresh(), [define('task')]).worker({ queues })).toThrow(/queue/);
});
