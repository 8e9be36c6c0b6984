import { createTestApp } from 'operant/testing';
import { describe, expect, it } from 'vitest';
import { define } from '../support/apps.ts';
import { project } from '../support/projects.ts';

async function ticksIn(cron, timezone, now, span) {
  const ticks = [];
  const app = createTestApp({
    operations: [define('task', { cron, timezone, run: (op) => ticks.push(op.tick) })],
    now,
  });
  await app.advance(span);
  return ticks.map((tick) => tick.toISOString().slice(5, 16));
}

describe('where the clocks change', () => {
  it('ticks only ever go forward', async () => {
    const { node } = project({
      'main.mjs': `
        import { Operation, operation } from 'operant';
        import { createTestApp } from 'operant/testing';
        const Task = operation({ name: 'task', cron: '*/15 * * * *', timezone: 'Pacific/Chatham' })(class extends Operation { run() {} });
        const app = createTestApp({ operations: [Task], now: '2027-04-03T11:00Z' });
        await app.advance('6h');
        console.log((await app.counts()).finished);`,
    });
    expect((await node(['main.mjs'], { timeout: 20_000, killSignal: 'SIGKILL' }).exit).stdout).toBe('24');
  });

  it.each([
    ['0,30 2 * * *', '2027-03-14T00:00Z', '1d', ['03-14T07:00', '03-14T07:30']],
    ['0,30 1 * * *', '2027-11-07T00:00Z', '1d', ['11-07T05:00', '11-07T05:30']],
    ['*/30 1 7 11 *', '2027-06-01T00:00Z', '300d', ['11-07T05:00', '11-07T05:30', '11-07T06:00', '11-07T06:30']],
    ['30 2 14 3 *', '2027-01-01T00:00Z', '500d', ['03-14T07:30', '03-14T06:30']],
    ['*/15 0-6 * * *', '2027-11-07T04:59:59Z', '2h', Array(8).fill(expect.any(String))],
  ])('%s in New York, from %s, has all its ticks', async (cron, now, span, ticks) => {
    expect(await ticksIn(cron, 'America/New_York', now, span)).toEqual(ticks);
  });
});

describe('an expression', () => {
  it.each([
    ['@every 5m', '11m', ['01-01T00:05', '01-01T00:10']],
    [' @Every 6h ', '13h', ['01-01T06:00', '01-01T12:00']],
    ['@midnight', '1d', ['01-02T00:00']],
    ['CRON_TZ=Asia/Tokyo 0 10 * * *', '1d', ['01-01T01:00']],
    ['0 9 * * 0,7', '7d', ['01-06T09:00']],
    ['0 9 * * Saturday-Monday', '7d', ['01-05T09:00', '01-06T09:00', '01-07T09:00']],
    ['0 22-2 * * *', '1d', ['01-01T01:00', '01-01T02:00', '01-01T22:00', '01-01T23:00', '01-02T00:00']],
    ['0 22-2/2 * * *', '23h', ['01-01T02:00', '01-01T22:00']],
    ['0, 30 9,9 * * *', '1d', ['01-01T09:00', '01-01T09:30']],
    ['0 0 1 nov-feb *', '330d', ['02-01T00:00', '11-01T00:00']],
    ['0 0 12 * * ?', '1d', ['01-01T12:00']],
  ])('whose meaning is plain is accepted: %j', async (cron, span, ticks) => {
    expect(await ticksIn(cron, undefined, '2030-01-01T00:00Z', span)).toEqual(ticks);
  });

  it.each([
    ['0 12 * * ? *', "Write '0 12 * * *'."],
    ['cron(15 10 ? * 2-6 *)', "Write '15 10 * * mon-fri'."],
    ['0 8 ? * 2#1 2031', "Write '0 8 * * mon#1'. A schedule has no year"],
    ['0 0 12 * * ? *', "Write '0 0 12 * * *'."],
    ['0 15 10 ? * 6L', "Write the day's name"],
    ['0 9 * * * /usr/bin/backup', 'must not end with a command'],
    ['@reboot', 'Dispatch the operation where your program starts'],
    ['@every 90m', 'must divide a minute, an hour or a day'],
    ['@fortnightly', '@daily'],
    ['*/90 * * * *', 'a step of 90 is longer than its minute field'],
    ['0 24 * * *', "its hour is '24'. That field takes 0 to 23"],
    ['0 9 * * someday', "its day of the week is 'someday'"],
    ['0 0 30 2 *', 'Check that its month has that day'],
    ['0 9 * *', 'must have five fields'],
  ])('is otherwise refused, with the cause and what to write: %j', (cron, message) => {
    expect(() => define('task', { cron })).toThrow(message);
    expect(() => createTestApp({ operations: [] }).operator({ cron })).toThrow(message);
  });

  it('may not name one zone beside another', () => {
    expect(() => define('task', { cron: 'TZ=UTC 0 9 * * *', timezone: 'Asia/Tokyo' })).toThrow('only one place');
  });
});
