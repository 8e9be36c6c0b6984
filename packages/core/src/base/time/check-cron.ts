/** Reads a cron expression as people write it, also in the dialects of other schedulers. */

import { invalid, type OperantError } from '../errors.ts';
import { cronOf } from './cron.ts';
import { asPlainList, FIELDS, type Field, isValid, WEEKDAYS } from './cron-fields.ts';
import { DAY, HOUR, MINUTE, readDuration, SECOND } from './duration.ts';
import { checkTimezone } from './zones.ts';

export interface CronTimes {
  readonly cron: string;
  readonly timezone: string;
}

/** `rule` goes on from "but". */
type Refuse = (rule: string) => OperantError;

const ALIASES = [
  '@yearly',
  '@annually',
  '@monthly',
  '@weekly',
  '@daily',
  '@hourly',
  '@minutely',
  '@secondly',
  '@weekdays',
  '@weekends',
];
const SHAPE = "must have five fields, or six with seconds first: '*/5 * * * *'.";

/** Gives the expression in the form that is stored, and its zone. */
export function checkCron(expression: unknown, timezone: unknown): CronTimes {
  const refuse: Refuse = (rule) => invalid('cron', expression, rule);
  if (typeof expression !== 'string') throw refuse(SHAPE);
  const tidy = expression
    .trim()
    .replace(/\s*,\s*/g, ',')
    .replace(/\s+/g, ' ');
  const [, ownZone, text = ''] = /^(?:(?:CRON_)?TZ=["']?([^ "']+)["']? )?(.*)$/is.exec(tidy) ?? [];
  const zone = checkTimezone(ownZone ?? timezone ?? 'UTC');
  if (timezone !== undefined && checkTimezone(timezone) !== zone)
    throw refuse(`timezone is ${checkTimezone(timezone)}. Name the zone in only one place.`);
  const times = {
    cron: /^(@|rate\()/i.test(text) ? readAlias(text.toLowerCase(), refuse) : readFields(text, refuse),
    timezone: zone,
  };
  try {
    cronOf(times)(Date.now());
  } catch {
    throw refuse('names no time that will come. Check that its month has that day.');
  }
  return times;
}

function readAlias(text: string, refuse: Refuse): string {
  if (ALIASES.includes(text)) return text;
  if (text === '@midnight') return '@daily';
  if (text === '@reboot')
    throw refuse('a schedule has no tick at a start. Dispatch the operation where your program starts.');
  const [, every, rate] = /^@every (.+)$|^rate\((.+)\)$/.exec(text) ?? [];
  const interval = readDuration('cron', every ?? rate ?? '');
  if (interval === undefined)
    throw refuse(`must be one of ${ALIASES.join(', ')}, or an interval with its unit: '@every 5m'.`);
  if (interval === DAY) return '@daily';
  if (interval === 7 * DAY) return '@weekly';
  const forms: [unit: number, span: number, form: string][] = [
    [HOUR, DAY, '0 STEP * * *'],
    [MINUTE, HOUR, 'STEP * * * *'],
    [SECOND, MINUTE, 'STEP * * * * *'],
  ];
  const fitting = forms.find(([unit, span]) => interval % unit === 0 && span % interval === 0);
  if (fitting) return fitting[2].replace('STEP', `*/${interval / fitting[0]}`);
  throw refuse(
    "ticks go by the clock, so an interval must divide a minute, an hour or a day evenly, as '@every 15m' does. For any other, have run() schedule the next run.",
  );
}

function readFields(text: string, refuse: Refuse): string {
  const inner = /^cron\((.*)\)$/i.exec(text)?.[1];
  const texts = (inner ?? text).trim().split(' ');
  const isYear = (field = ''): boolean => /^\d{4}/.test(field);
  // AWS and Quartz need a ? in one of the two fields for days, and only those take one.
  if (texts.length === 6 && (inner !== undefined || texts[2] === '?' || texts[4] === '?' || isYear(texts[5])))
    throw refuse(withoutYear(texts, 'AWS'));
  if (texts.length === 7 && (texts[6] === '*' || isYear(texts[6]))) throw refuse(withoutYear(texts, 'Quartz'));
  if (texts.length === 6 && texts[3] === '?' && /(?<![#/\d])\d/.test(texts[5] ?? ''))
    throw refuse(
      "its day of the week is ambiguous: 1 is Sunday to Quartz, and Monday to Spring. Write the day's name: mon, fri#3, friL.",
    );
  if (texts.slice(5).some((field) => /^[.~]?\//.test(field)))
    throw refuse('must not end with a command, as the line of a crontab does. Give only the five fields.');
  // The parser fills in missing fields, and would take '5' or '' for a schedule.
  if (texts.length < 5 || texts.length > 6) throw refuse(SHAPE);
  return texts.map((own, index) => readField(own, FIELDS.at(index - texts.length) as Field, refuse)).join(' ');
}

function readField(text: string, field: Field, refuse: Refuse): string {
  const { name, min, max, hint } = field;
  // The parser would take '*/90' for minute 0 of every hour.
  const step = Math.max(0, ...[...text.matchAll(/\/(\d+)/g)].map(([, digits]) => Number(digits)));
  if (step > max - min + 1)
    throw refuse(
      `a step of ${step} is longer than its ${name} field, which takes ${hint}. Steps begin anew with each larger unit. For such an interval, have run() schedule the next run.`,
    );
  const plain = isValid(text, field) ? text : asPlainList(text, field);
  if (plain !== undefined) return plain;
  throw refuse(
    `its ${name} is '${text.slice(0, 40)}'. That field takes ${hint}, and *, lists, ranges and steps: '1,2', '1-5', '*/2'.`,
  );
}

/** Both dialects end with a year, and count the days of the week from Sunday as 1. */
function withoutYear(texts: readonly string[], dialect: string): string {
  const fields = texts.slice(0, -1).map((text) => (text === '?' ? '*' : text));
  const weekdays = fields
    .pop()
    ?.replace(/(?<![#/\d])[1-7](?!\d)/g, (day) => WEEKDAYS[Number(day) - 1]?.slice(0, 3) ?? day);
  const year = texts.at(-1) === '*' ? '' : ' A schedule has no year, so remove it when its time is over.';
  return `that ends with a year, as ${dialect} writes it, and here six fields begin with seconds. Write '${[...fields, weekdays].join(' ')}'.${year}`;
}
