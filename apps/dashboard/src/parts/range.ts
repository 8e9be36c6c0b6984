import { DAY, HOUR, MINUTE, SECOND } from '@operant/core';
import { html } from 'hono/html';
import { FieldError } from '../errors.ts';
import { type SearchField, shownValue } from '../reads/search.ts';
import type { Html, View } from '../view.ts';
import { field, searchForm } from './forms.ts';
import { link, type Parameters } from './links.ts';
import { tabs } from './table.ts';

/** Each has its length and the step of its charts. */
const PRESETS = new Map<string, readonly [label: string, length: number, step: number]>([
  ['15m', ['15 minutes', 15 * MINUTE, 20 * SECOND]],
  ['1h', ['1 hour', HOUR, MINUTE]],
  ['6h', ['6 hours', 6 * HOUR, 10 * MINUTE]],
  ['1d', ['1 day', DAY, HOUR]],
  ['7d', ['7 days', 7 * DAY, 6 * HOUR]],
  ['30d', ['30 days', 30 * DAY, 12 * HOUR]],
]);
const POINTS = 60;

export interface PastRange {
  readonly options: { readonly from: Date; readonly to: Date | undefined; readonly step: number };
  /** What keeps it in a link. */
  readonly parameters: Parameters;
  readonly picker: Html;
  readonly isValid: boolean;
}

/** The last `length` of time, from the start of a step. */
export function lastSpan(now: number, length: number, step: number): PastRange['options'] {
  return { from: new Date(Math.floor((now - length) / step + 1) * step), to: undefined, step };
}

/** The range that the query names. `kept` is what the picker's links keep. */
export function pastRangeOf({ query, local, now }: View, kept: Parameters): PastRange {
  const [from, to] = ['from', 'to'].map((name) => query.get(name)?.trim() || undefined);
  const preset = from || to ? undefined : PRESETS.has(query.get('range') ?? '') ? query.get('range') : '1h';
  const [, length, step] = PRESETS.get(preset ?? '1h') ?? ['', HOUR, MINUTE];
  let [options, error]: [PastRange['options'], FieldError | undefined] = [lastSpan(now, length, step), undefined];
  try {
    const end = to ? local.parse('to', to, now, 'end') : now;
    const start = from ? local.parse('from', from, now) : end - HOUR;
    if (start >= Math.min(end, now))
      throw new FieldError('from', 'This must be in the past, and before the end. Write such as “2h ago”.');
    const shown = Math.min(end, now) - Math.max(start, now - 31 * DAY);
    if (!preset)
      options = {
        from: new Date(start),
        to: to ? new Date(end) : undefined,
        step: Math.max(Math.floor(shown / POINTS), 1),
      };
  } catch (thrown) {
    if (!(thrown instanceof FieldError)) throw thrown;
    error = thrown;
  }
  const input = (name: string, label: string, value: string | undefined, example: string): Html =>
    field({
      name,
      label,
      value: value && shownValue(name as SearchField, value, local),
      example,
      isTime: true,
      error: error?.field === name ? error.message : undefined,
    });
  const presets = [...PRESETS].map(([key, [text]]) => ({
    key,
    text,
    href: link({ ...kept, range: key }),
    isCurrent: key === preset,
  }));
  const picker = html`${tabs('Range', presets)}${searchForm('Another range', kept, html`${input('from', 'From', from, '2h ago')}${input('to', 'To', to, 'now')}<button>Show</button>`)}`;
  return { options, parameters: { range: preset, from, to }, picker, isValid: !error };
}
