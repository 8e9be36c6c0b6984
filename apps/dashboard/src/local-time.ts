import { checkTimezone, DAY, HOUR, offsetsOf, parseBound } from '@operant/core';
import { FieldError } from './errors.ts';

const WALL_TIME =
  /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:(?:t|,?\s+)(\d\d?):(\d\d)(?::(\d\d)(?:\.(\d{1,3}))?)?\s*([ap]m)?)?$/;
/** A day by its name, before or after a time of day. */
const NAMED_DAY = /^(?:(today|tomorrow|yesterday)(?:,?\s+(?:at\s+)?(\d.*))?|(\d.*?),?\s+(today|tomorrow|yesterday))$/;
const DAYS_FROM_TODAY: Readonly<Record<string, number>> = { yesterday: -1, today: 0, tomorrow: 1 };
const WEEKDAYS = ['Sun', 'Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat'];

/** Reads and writes times as the clocks of the reader's zone show them. A _wall time_ is such a reading, counted as if it were UTC. */
export class LocalTime {
  readonly #offsetAt: (time: number) => number;

  private constructor(readonly zone: string) {
    this.#offsetAt = offsetsOf(zone);
  }

  /** UTC for a zone that this Node does not know. The page says which it got. */
  static in(zone: string | undefined): LocalTime {
    try {
      return new LocalTime(checkTimezone(zone));
    } catch {
      return new LocalTime('UTC');
    }
  }

  /** Such as `2027-01-03 09:00:00`, which `parse` takes back. */
  stamp(time: number, precision: 'day' | 'minute' | 'second' | 'millisecond' = 'second'): string {
    const length = { day: 10, minute: 16, second: 19, millisecond: 23 }[precision];
    return new Date(this.#wallOf(time)).toISOString().slice(0, length).replace('T', ' ');
  }

  /** With the weekday, and without the seconds if they are 0. */
  label(time: number): string {
    const weekday = WEEKDAYS[new Date(this.#wallOf(time)).getUTCDay()];
    return `${weekday} ${this.stamp(time).replace(/( 00:00)?:00$/, '')}`;
  }

  /** The starts of `count` + 1 local hours, or of every so many local days, from the one that `time` lies in. */
  edges(time: number, step: number, count: number): number[] {
    const [wall, indexes] = [this.#wallOf(time), Array.from({ length: count + 1 }, (_, index) => index)];
    if (step < DAY) return indexes.map((index) => time - (wall % HOUR) + index * step);
    return indexes.map((index) => this.#instantOf(wall - (wall % DAY) + index * step));
  }

  /** Takes a local time, and all that a filter takes. A day alone is its start, or with `edge` its end. */
  parse(field: string, text: string, now: number, edge: 'start' | 'end' = 'start'): number {
    const match = this.#asWallTime(text, now);
    if (!match) {
      try {
        return parseBound(field, text, now);
      } catch {
        throw new FieldError(
          field,
          `Write a time such as ${this.stamp(now, 'minute')}, “tomorrow 09:00”, “in 2h” or “30m ago”.`,
        );
      }
    }
    const [, year, month = '', day = '', hour, minute = '00', second = '00', fraction = '', half] = match;
    const hours = half && Number(hour) <= 12 ? (Number(hour) % 12) + (half === 'pm' ? 12 : 0) : Number(hour ?? 0);
    const iso = `${year}-${month.padStart(2, '0')}-${day.padStart(2, '0')}T${`${hours}`.padStart(2, '0')}:${minute}:${second}.${fraction.padEnd(3, '0')}Z`;
    const wall = Date.parse(iso);
    // Date.parse rolls 30 February over into March.
    if (new Date(wall).toJSON() !== iso || wall < DAY) throw new FieldError(field, 'There is no such day or time.');
    if (hour === undefined) return edge === 'end' ? this.#instantOf(wall + DAY) - 1 : this.#instantOf(wall);
    const time = this.#instantOf(wall);
    if (this.#wallOf(time) === wall) return time;
    throw new FieldError(field, `The clocks of ${this.zone} skip that time.`);
  }

  /** The query with its local `from` and `to` as instants, so that a reader in another zone gets the same range. A wrong one stays as it is. */
  withInstants(query: URLSearchParams, now: number): URLSearchParams {
    const next = new URLSearchParams(query);
    for (const [field, edge] of [
      ['from', 'start'],
      ['to', 'end'],
    ] as const) {
      const text = query.get(field) ?? '';
      try {
        if (this.#asWallTime(text, now)) next.set(field, new Date(this.parse(field, text, now, edge)).toISOString());
      } catch {
        // The page says what is wrong with it.
      }
    }
    return next;
  }

  #asWallTime(given: string, now: number): RegExpExecArray | null {
    const text = given.trim().toLowerCase();
    const [, first, timeAfter, timeBefore, day = first] = NAMED_DAY.exec(text) ?? [];
    if (day === undefined) return WALL_TIME.exec(text);
    const date = new Date(this.#wallOf(now) + (DAYS_FROM_TODAY[day] ?? 0) * DAY).toISOString().slice(0, 10);
    const time = (timeAfter ?? timeBefore)?.replace(/^(\d\d?)(?=\s*[ap]m$)/, '$1:00');
    return WALL_TIME.exec(time ? `${date} ${time}` : date);
  }

  #wallOf(time: number): number {
    return time + this.#offsetAt(time);
  }

  /** Where the clocks show a time twice, the first. Where they skip it, as much later as they skip. */
  #instantOf(wall: number): number {
    const [earlier, later] = [wall - this.#offsetAt(wall - DAY), wall - this.#offsetAt(wall + DAY)];
    return this.#wallOf(earlier) !== wall && this.#wallOf(later) === wall ? later : earlier;
  }
}
