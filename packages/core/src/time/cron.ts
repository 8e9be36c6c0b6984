import { CronExpressionParser } from 'cron-parser';
import { invalid } from '../errors.ts';
import { describeThrown } from '../values/thrown.ts';

/** Gives the first tick after a time. */
export type Cron = (after: number) => number;

const CRONS_CACHED = 10_000;
/** Working out a tick takes about half a millisecond, and many schedules have the same times. */
const crons = new Map<string, Cron>();

export function parseCron(expression: unknown, timezone: unknown = 'UTC'): Cron {
  const name = JSON.stringify([String(expression), typeof expression, String(timezone)]);
  let cron = crons.get(name);
  if (!cron) {
    cron = compile(expression, checkTimezone(timezone));
    if (crons.size === CRONS_CACHED) crons.clear();
    crons.set(name, cron);
  }
  return cron;
}

function compile(expression: unknown, tz: string): Cron {
  const text =
    typeof expression === 'string' ? expression.trim().replace(/^@\w+$/, (alias) => alias.toLowerCase()) : '';
  // The parser fills in missing fields, and would take '5' or '' for a schedule.
  if (!text.startsWith('@') && ![5, 6].includes(text.split(/\s+/).length)) {
    throw invalid('cron', expression, "must have five fields, or six with seconds first: '*/5 * * * *'.");
  }
  let answers: [after: number, tick: number][] = [];
  const next: Cron = (after) => {
    const known = answers.find(([from, tick]) => from <= after && after < tick);
    if (known) return known[1];
    const tick = CronExpressionParser.parse(text, { currentDate: new Date(after), tz, hashSeed: text })
      .next()
      .getTime();
    answers = [[after, tick], ...answers.slice(0, 15)];
    return tick;
  };
  try {
    next(Date.now());
  } catch (error) {
    throw invalid('cron', expression, `names no time that will come. ${describeThrown(error).message}`);
  }
  return next;
}

const zones = new Map<unknown, string>();

export function checkTimezone(timezone: unknown): string {
  try {
    const timeZone = String(timezone).trim().toLowerCase();
    if (!zones.has(timeZone))
      zones.set(timeZone, new Intl.DateTimeFormat('en', { timeZone }).resolvedOptions().timeZone);
    return zones.get(timeZone) as string;
  } catch {
    throw invalid('timezone', timezone, "must be an IANA time zone, such as 'Europe/Berlin'.");
  }
}
