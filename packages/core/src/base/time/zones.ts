import { invalid } from '../errors.ts';
import { HOUR, MINUTE, SECOND } from './duration.ts';

/** Gives how far a zone's clocks are ahead of UTC at an instant, in milliseconds. */
export type Offsets = (time: number) => number;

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

const offsets = new Map<string, Offsets>([['UTC', () => 0]]);

export function offsetsOf(timeZone: string): Offsets {
  const known = offsets.get(timeZone);
  if (known) return known;
  const { format } = new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
  const offsetAt: Offsets = (time) => {
    const [, sign, hours = 0, minutes = 0, seconds = 0] = /GMT([+-])(\d+):(\d+)(?::(\d+))?/.exec(format(time)) ?? [];
    return (sign === '-' ? -1 : 1) * (Number(hours) * HOUR + Number(minutes) * MINUTE + Number(seconds) * SECOND);
  };
  offsets.set(timeZone, offsetAt);
  return offsetAt;
}

/** The instant after `from`, and up to `to`, at which the clocks change. The span must be too short for two changes. */
export function changeBetween(offsetAt: Offsets, from: number, to: number): number | undefined {
  const before = offsetAt(from);
  if (offsetAt(to) === before) return undefined;
  let [low, high] = [from, to];
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (offsetAt(middle) === before) low = middle;
    else high = middle;
  }
  return high;
}
