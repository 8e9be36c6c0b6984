import fc from 'fast-check';
import { expect, it } from 'vitest';
import { cronOf } from './cron.ts';

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];

/** The time on a zone's clocks, written as if it were UTC. It shares no code with the product. */
function wallClock(timeZone) {
  const { format } = new Intl.DateTimeFormat('sv', { timeZone, dateStyle: 'short', timeStyle: 'short' });
  return (time) => Date.parse(`${format(time)}Z`);
}

/** Every distinct change of the clocks in 2027, of any zone: its zone, and the hour in which it comes. */
function clockChanges() {
  const changes = new Map();
  for (const timezone of Intl.supportedValuesOf('timeZone')) {
    const wall = wallClock(timezone);
    const offset = (time) => wall(time) - time;
    for (let week = Date.UTC(2027, 0); week < Date.UTC(2028, 0); week += 7 * DAY) {
      if (offset(week) === offset(week + 7 * DAY)) continue;
      let at = week;
      for (const step of [DAY, HOUR]) while (offset(at + step) === offset(week)) at += step;
      changes.set(`${at} ${offset(at)} ${offset(at + HOUR)}`, { timezone, at });
    }
  }
  return [...changes.values()];
}

const ALL_HOURS = [...Array(24).keys()];
const hours = fc.oneof(fc.constant(ALL_HOURS), fc.subarray([0, 1, 2, 3, 4, 22, 23], { minLength: 1 }));
const minutes = fc.oneof(
  fc.subarray([0, 15, 30, 45, 50], { minLength: 1 }).map((values) => ({ text: `${values}`, values })),
  fc.constantFrom(10, 15, 20).map((step) => ({
    text: `*/${step}`,
    values: Array.from({ length: 60 / step }, (_, n) => n * step),
    isStepped: true,
  })),
);

it("ticks as the rules say through every zone's clock changes, from wherever it is asked", () => {
  const changes = clockChanges();
  expect(changes.length).toBeGreaterThan(30);
  for (const { timezone, at } of changes) {
    const wall = wallClock(timezone);
    const instants = Array.from({ length: 10 * 12 }, (_, n) => at - 4 * HOUR + n * 5 * MINUTE);
    const walls = instants.map(wall);
    const property = fc.property(hours, minutes, fc.nat(8 * HOUR), (hourList, minute, asked) => {
      const hourOf = (time) => new Date(time).getUTCHours();
      const matches = (time) =>
        hourList.includes(hourOf(time)) && minute.values.includes(new Date(time).getUTCMinutes());
      const keepsPace = minute.isStepped || hourList === ALL_HOURS;
      const expected = instants.filter((instant, n) => {
        const underOldOffset = walls[0] + instant - instants[0];
        const standsForSkipped = underOldOffset < walls[n] && !walls.includes(underOldOffset);
        if (matches(walls[n])) return keepsPace || walls.indexOf(walls[n]) === n;
        return standsForSkipped && matches(underOldOffset) && !(keepsPace && hourList.includes(hourOf(walls[n])));
      });
      const cron = cronOf({ cron: `${minute.text} ${hourList} * * *`, timezone });
      const firstAfter = expected.find((tick) => tick > instants[0] + asked);
      if (firstAfter) expect(cron(instants[0] + asked)).toBe(firstAfter);
      const ticks = [];
      for (let tick = cron(instants[0] - 1); tick <= instants.at(-1) && ticks.length < 200; tick = cron(tick))
        ticks.push(tick);
      expect(ticks, timezone).toEqual(expected);
    });
    fc.assert(property, { numRuns: 8, seed: fc.readConfigureGlobal().seed + at / HOUR });
  }
});
