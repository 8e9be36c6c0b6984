import { formatDuration, SECOND } from '@operant/core';
import { html } from 'hono/html';
import type { Reading } from '../reads/shared-reads.ts';
import type { Html, View } from '../view.ts';

/** Figures older than this say so. */
const OLD_MS = 6 * SECOND;

const { format } = new Intl.NumberFormat('en');

export function number(value: number): string {
  return format(value);
}

export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${number(amount)} ${amount === 1 ? noun : plural}`;
}

export function duration(ms: number | null | undefined): string {
  return ms === null || ms === undefined ? '–' : formatDuration(Math.max(ms, 0));
}

export function share(part: number, whole: number): string {
  return whole === 0 ? '–' : `${Number(((part / whole) * 100).toPrecision(part === whole ? 3 : 2))}%`;
}

export function relative(time: number, now: number): string {
  const seconds = Math.round(Math.abs(time - now) / SECOND);
  if (seconds === 0) return 'now';
  return time > now ? `in ${formatDuration(seconds * SECOND)}` : `${formatDuration(seconds * SECOND)} ago`;
}

/** The local time, and how far that is from now. */
export function time(at: number | Date | null, { local, now }: View): Html {
  if (at === null) return html`–`;
  return html`<time datetime="${new Date(at).toISOString()}">${local.stamp(Number(at))} <span class="soft">${relative(Number(at), now)}</span></time>`;
}

/** Core writes the times in a reason as ISO times. */
export function withLocalTimes(text: string, { local, now }: View): string {
  return text.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (iso) => {
    const at = Date.parse(iso);
    return Number.isNaN(at) ? iso : `${local.stamp(at)} (${relative(at, now)})`;
  });
}

/** `tone` is a state, or `retrying`. */
export function badge(tone: string, text: string = tone): Html {
  return html`<span class="badge ${tone}">${text}</span>`;
}

/** Says so if any of the readings is partial or old. It is always there, so that nothing moves when it has something to say. */
export function freshness(...readings: readonly Reading<unknown>[]): Html {
  const age = Math.max(...readings.map((reading) => reading.age));
  const isPartial = readings.some(({ isWhole }) => !isWhole);
  const old =
    age > OLD_MS && `As of ${formatDuration(Math.round(age / SECOND) * SECOND)} ago, since counting takes a while.`;
  return html`<span class="freshness">${isPartial ? 'Still counting. This is only what was found so far.' : old}</span>`;
}
