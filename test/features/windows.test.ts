import fc from 'fast-check';
import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { appOn, define, reaches, runningApp } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';

const NIGHT = { from: '22:00', to: '06:00', timezone: 'Europe/Berlin' };

describe.each(BACKENDS)('on $name', ({ fresh }) => {
  it('a deadline cancels what is scheduled, queued or waiting, and leaves what has started', async () => {
    const [place, Task] = [
      fresh(),
      define('task', { run: (task) => task.attempt === 1 && task.postpone({ for: '1h' }) }),
    ];
    const app = await runningApp(place, [Task], {}, { queues: ['default'] });
    const started = await app.dispatch(Task, 0, { expires: '1h' });
    const late = await app.scheduleMany(Task, [
      { queue: 'unserved', expires: 300 },
      { at: 'in 1h', expires: new Date(Date.now() + 300) },
      { after: [started], expires: '300ms' },
    ]);
    for (const { id } of late)
      await reaches(app, id, { state: 'canceled', attempts: 0, reason: expect.stringMatching(/expired/) });
    await reaches(app, started.id, { state: 'scheduled', attempts: 1 });
  });

  it('a worker does not start what expired in the queue, though no Operator runs', async () => {
    const Task = define('task', { expires: 300 });
    const app = appOn(fresh(), [Task]);
    const { id, expiresAt } = await app.dispatch(Task);
    await app.operator().queue();
    await expect.poll(async () => (await app.status()).now > expiresAt).toBe(true);
    await app.worker().start();
    await reaches(app, id, { state: 'canceled', attempts: 0 });
  });
});

it('puts back what was queued just before its window closed', async () => {
  const Task = define('task', { window: NIGHT, tries: 1 });
  const app = createTestApp({ operations: [Task], now: '2030-01-01T05:59:59+01:00' });
  await app.queues.pause('default');
  const { id } = await app.dispatch(Task);
  await app.advance('2s');
  expect(await app.get(id)).toMatchObject({ state: 'queued' });
  await app.queues.resume('default');
  await app.advance('1 day');
  expect(await app.get(id)).toMatchObject({
    state: 'finished',
    attempts: 1,
    startedAt: new Date('2030-01-01T22:00+01:00'),
  });
});

it('moves a call to the opening of its own window, and a deadline along with a reschedule', async () => {
  const Task = define('task', { window: NIGHT });
  const app = createTestApp({ operations: [Task], now: '2030-01-05T12:00Z' });
  const { shouldRunAt } = await app.dispatch(Task, 0, { window: { from: '9am', to: '5:30 PM', days: 'Mon - Fri' } });
  expect(shouldRunAt).toEqual(new Date('2030-01-07T09:00Z'));
  const { id } = await app.schedule(Task, 'in 1h', 0, { window: {}, expires: '10m' });
  await app.reschedule(id, 'in 5h');
  await app.advance('6h');
  expect(await app.get(id)).toMatchObject({ state: 'finished' });
});

it.each([
  { from: '25:00' },
  { from: '9' },
  { from: '9:00', to: '09:00' },
  { days: 'funday' },
  { days: [] },
  { days: [1] },
  { timezone: 'X' },
  { start: '9:00' },
])('refuses the window %j', (window) => {
  expect(() => define('task', { window })).toThrow(expect.objectContaining({ code: 'INVALID_ARGUMENT' }));
});

it('opens at the first minute that the wall clock allows, across changes of the clocks', () => {
  const changes = fc.constantFrom(
    ['America/New_York', '2027-03-14T07:00Z'],
    ['America/New_York', '2027-11-07T06:00Z'],
    ['Australia/Lord_Howe', '2027-10-02T15:30Z'],
  );
  const time = fc.nat(9).map((half) => `${Math.floor(half / 2)}:${half % 2 ? '30' : '00'}`);
  const Task = define('task');
  const app = createTestApp({ operations: [Task] });
  return fc.assert(
    fc.asyncProperty(
      changes,
      time,
      time,
      fc.integer({ min: -100, max: 20 }),
      async ([timezone, change], from, to, quarters) => {
        fc.pre(from !== to);
        const format = new Intl.DateTimeFormat('en', { timeZone: timezone, timeStyle: 'short', hourCycle: 'h23' });
        const [opens, closes] = [from, to].map((text) => text.padStart(5, '0'));
        const isOpen = (wall) => (opens < closes ? wall >= opens && wall < closes : wall >= opens || wall < closes);
        const start = Date.parse(change) + quarters * 900_000;
        let expected = start;
        while (!isOpen(format.format(expected))) expected += 900_000;
        const { shouldRunAt } = await app.schedule(Task, new Date(start), undefined, {
          window: { from, to, timezone },
        });
        expect(+shouldRunAt).toBe(expected);
      },
    ),
  );
});
