import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { appOn, define, runningApp } from '../support/apps.ts';
import { BACKENDS } from '../support/backends.ts';

describe.each(BACKENDS)('a paused schedule on $name', (backend) => {
  it('stays paused through a deploy that changes its times, and can be run by hand', async () => {
    const place = backend.fresh();
    expect(await appOn(place, [define('report', { cron: '0 3 * * *' })]).pauseSchedule('report')).toBe(true);
    const Report = define('report', { cron: '* * * * * *', run: (op) => op.tick });
    const app = await runningApp(place, [Report]);
    expect((await app.schedules()).items).toMatchObject([{ cron: '* * * * * *', paused: true, lastId: null }]);
    const record = await app.runSchedule(Report);
    expect(await app.result(record)).toEqual(record.shouldRunAt);
    expect((await app.schedules()).items).toMatchObject([{ paused: true, recentIds: [record.id] }]);
    expect((await app.doctor()).filter(({ check }) => check === 'schedules')).toEqual([]);
    expect([
      await app.pauseSchedule(Report),
      await app.resumeSchedule(Report),
      await app.resumeSchedule(Report),
    ]).toEqual([false, true, false]);
    await expect.poll(async () => (await app.counts()).finished).toBeGreaterThan(1);
  });
});

it('makes none of the ticks that a schedule missed while paused, and pauses no other', async () => {
  const ticks = [];
  const Sync = define('sync', { run: (op) => ticks.push(`${op.payload} ${op.tick.getUTCHours()}`) });
  const app = createTestApp({ operations: [Sync], now: '2030-01-01T00:30Z' });
  const store = (key) => app.repeat(Sync, { key, payload: key, cron: '@hourly', missed: 'all' });
  await Promise.all([store('a'), store('b')]);
  await app.pauseSchedule(Sync, { key: 'a' });
  await store('a');
  await app.advance('2h');
  await app.resumeSchedule(Sync, { key: 'a' });
  await app.advance('1h');
  expect(ticks.sort()).toEqual(['a 3', 'b 1', 'b 2', 'b 3']);
  await expect(app.pauseSchedule(Sync)).rejects.toMatchObject({ code: 'NOT_FOUND' });
  await expect(app.runSchedule(Sync, { key: undefined })).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
});

it('does not cancel a run by hand as a missed tick', async () => {
  const Report = define('report', { cron: '@hourly' });
  const app = createTestApp({ operations: [Report] });
  await app.queues.pause('default');
  const { id } = await app.runSchedule(Report);
  await app.advance('2h');
  expect([(await app.get(id)).state, (await app.counts()).canceled]).toEqual(['queued', 1]);
});
