import { CronExpressionParser } from 'cron-parser';
import { invalid } from '../errors.ts';
import { describeThrown } from '../values/thrown.ts';

/** Gives the first tick after a time. */
export type Cron = (after: number) => number;

export function parseCron(expression: unknown, timezone: unknown = 'UTC'): Cron {
  const tz = checkTimezone(timezone);
  const text =
    typeof expression === 'string' ? expression.trim().replace(/^@\w+$/, (alias) => alias.toLowerCase()) : '';
  // The parser fills in missing fields, and would take '5' or '' for a schedule.
  if (!text.startsWith('@') && ![5, 6].includes(text.split(/\s+/).length)) {
    throw invalid('cron', expression, "must have five fields, or six with seconds first: '*/5 * * * *'.");
  }
  const next: Cron = (after) =>
    CronExpressionParser.parse(text, { currentDate: new Date(after), tz, hashSeed: text })
      .next()
      .getTime();
  try {
    next(Date.now());
  } catch (error) {
    throw invalid('cron', expression, `names no time that will come. ${describeThrown(error).message}`);
  }
  return next;
}

function checkTimezone(timezone: unknown): string {
  try {
    return new Intl.DateTimeFormat('en', { timeZone: String(timezone).trim() }).resolvedOptions().timeZone;
  } catch {
    throw invalid('timezone', timezone, "must be an IANA time zone, such as 'Europe/Berlin'.");
  }
}
