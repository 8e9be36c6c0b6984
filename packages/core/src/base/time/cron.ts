/**
 * When a cron expression ticks. cron-parser skips ticks, and can go backwards, where the clocks change. So it only steps
 * through wall-clock times, as if they were UTC, and this file maps those to instants:
 *
 *   - A fixed time comes once. In a repeated hour that is the first time, and in a skipped one it is an hour later.
 *   - A schedule with a stepped or `*` minute field, or for every hour, keeps its pace through a repeated hour.
 */
import { CronExpressionParser } from 'cron-parser';
import { DAY } from './duration.ts';
import { changeBetween, checkTimezone, type Offsets, offsetsOf } from './zones.ts';

/** Gives the first tick after a time. */
export type Cron = (after: number) => number;

interface WallClockSchedule {
  next(afterWallTime: number): number;
  readonly keepsPace: boolean;
  readonly hours: readonly number[];
}

const CRONS_CACHED = 10_000;
/** Working out a tick takes about half a millisecond, and many schedules have the same times. */
const crons = new Map<string, Cron>();

/** For an expression that `checkCron` has given. */
export function cronOf({ cron: expression, timezone }: { cron: string; timezone: string }): Cron {
  const name = `${timezone} ${expression}`;
  let cron = crons.get(name);
  if (!cron) {
    const [schedule, offsetAt] = [onWallClock(expression), offsetsOf(checkTimezone(timezone))];
    cron = remembering((after) => nextTick(schedule, offsetAt, after));
    if (crons.size === CRONS_CACHED) crons.clear();
    crons.set(name, cron);
  }
  return cron;
}

function onWallClock(expression: string): WallClockSchedule {
  const text = expression.startsWith('@') ? expression.toLowerCase() : expression;
  const parsed = CronExpressionParser.parse(text, { tz: 'UTC', hashSeed: text });
  const { hour, minute } = parsed.fields;
  const isStepped = text.split(' ').at(-5)?.includes('/') ?? false;
  return {
    keepsPace: isStepped || minute.values.length === 60 || hour.values.length === 24,
    hours: hour.values,
    next: (after) => {
      parsed.reset(new Date(after));
      return parsed.next().getTime();
    },
  };
}

/** `from` only grows, so ticks only ever go forward. No zone changes its clocks twice within a day. */
function nextTick(schedule: WallClockSchedule, offsetAt: Offsets, after: number): number {
  for (let from = after; ; ) {
    const tick = tickWithoutFurtherChange(schedule, offsetAt, from);
    const change = changeBetween(offsetAt, from + 1, Math.min(tick, from + DAY));
    if (change !== undefined) from = change - 1;
    else if (tick <= from + DAY) return tick;
    else from = Math.max(from + DAY, tick - 2 * DAY);
  }
}

function tickWithoutFurtherChange(
  { next, keepsPace, hours }: WallClockSchedule,
  offsetAt: Offsets,
  from: number,
): number {
  const offset = offsetAt(from + 1);
  const change = changeBetween(offsetAt, from + 1 - DAY, from + 1);
  const earlierOffset = change === undefined ? offset : offsetAt(change - 1);
  const affectedUntil = (change ?? 0) + Math.abs(offset - earlierOffset);
  if (from >= affectedUntil || offset === earlierOffset) return next(from + offset) - offset;
  if (offset < earlierOffset) return next((keepsPace ? from : affectedUntil - 1) + offset) - offset;

  const [tick, skipped] = [next(from + offset) - offset, next(from + earlierOffset) - earlierOffset];
  // Moving skipped times into an hour that has ticks of its own would break their pace.
  const isMoved = skipped < affectedUntil && !(keepsPace && hours.includes(new Date(skipped + offset).getUTCHours()));
  return isMoved ? Math.min(tick, skipped) : tick;
}

function remembering(cron: Cron): Cron {
  let answers: [after: number, tick: number][] = [];
  return (after) => {
    const known = answers.find(([from, tick]) => from <= after && after < tick);
    if (known) return known[1];
    const tick = cron(after);
    answers = [[after, tick], ...answers.slice(0, 15)];
    return tick;
  };
}
