import { MINUTE } from '../../base/time/duration.ts';
import type { Window } from '../../model/policy.ts';
import { DAY_MINUTES } from './options.ts';

const WEEK_MINUTES = 7 * DAY_MINUTES;
const WEEKDAYS = ['Sun', 'Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat'];

/** The first instant from `time` on at which the window is open, by the clocks on the wall in its zone. */
export function openingOf(window: Window, time: number): number {
  const minuteAt = wallClockOf(window.timezone);
  for (let at = time; ; ) {
    const minute = minuteAt(at);
    let wait = minutesUntilOpen(window, minute);
    if (wait === 0) return at;
    // A change of the clocks on the way is approached in ever smaller steps.
    while (wait > 1 && minuteAt(at + wait * MINUTE) !== (minute + wait) % WEEK_MINUTES) wait = Math.ceil(wait / 2);
    at += wait * MINUTE - (at % MINUTE);
  }
}

/** `minute` counts from the start of the week. */
function minutesUntilOpen({ from, to, days }: Window, minute: number): number {
  const length = (to - from + DAY_MINUTES) % DAY_MINUTES || DAY_MINUTES;
  const since = days.map((day) => (minute - day * DAY_MINUTES - from + WEEK_MINUTES) % WEEK_MINUTES);
  return Math.min(...since) < length ? 0 : WEEK_MINUTES - Math.max(...since);
}

const clocks = new Map<string, (time: number) => number>();

/** Gives the minute of the week. It remembers its last answer, since every claim asks about the present. */
function wallClockOf(timeZone: string): (time: number) => number {
  const known = clocks.get(timeZone);
  if (known) return known;
  const format = new Intl.DateTimeFormat('en', {
    timeZone,
    weekday: 'short',
    hour: 'numeric',
    minute: 'numeric',
    hourCycle: 'h23',
  });
  let [asked, answer] = [Number.NaN, 0];
  const clock = (time: number): number => {
    if (Math.floor(time / MINUTE) === asked) return answer;
    const {
      weekday = '',
      hour,
      minute,
    } = Object.fromEntries(format.formatToParts(time).map(({ type, value }) => [type, value]));
    [asked, answer] = [
      Math.floor(time / MINUTE),
      WEEKDAYS.indexOf(weekday) * DAY_MINUTES + Number(hour) * 60 + Number(minute),
    ];
    return answer;
  };
  clocks.set(timeZone, clock);
  return clock;
}
