import { formatDuration } from '@operant/core';
import { html } from 'hono/html';
import { chart } from '../chart.ts';
import type { Html } from '../html.ts';
import { link, type Page, table, type View } from '../view.ts';
import { columnsOf } from './columns.ts';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;

/** Each begins where the one before ends, so no operation is counted twice. */
const SPANS = [
  { title: 'The next 24 hours', start: 0, step: HOUR / 2, buckets: 48 },
  { title: 'The 13 days after that', start: DAY, step: 6 * HOUR, buckets: 52 },
  { title: 'The 24 weeks after that', start: 14 * DAY, step: 7 * DAY, buckets: 24 },
];

export async function upcoming({ app, status, slowParts }: View): Promise<Page> {
  const draw = async ({ title, start, step, buckets }: (typeof SPANS)[number]): Promise<Html> => {
    const edge = (bucket: number, less = 0): Date => new Date(Number(status.now) + start + bucket * step - less);
    const ahead = (bucket: number): string =>
      start + bucket === 0 ? 'now' : `in ${formatDuration(start + bucket * step)}`;
    return chart({
      title,
      series: [
        { state: 'scheduled', values: await app.histogram({ state: 'scheduled', from: edge(0), step, buckets }) },
      ],
      labelOf: (bucket) => `${formatDuration(step)} from ${ahead(bucket)}`,
      axis: [0, buckets / 2, buckets].map(ahead),
      linkOf: (bucket) =>
        link({
          view: 'operations',
          state: 'scheduled',
          from: edge(bucket).toISOString(),
          to: edge(bucket + 1, 1).toISOString(),
        }),
      ifEmpty: 'Nothing falls due.',
    });
  };
  const [{ items }, [hours, days, weeks]] = await Promise.all([
    app.list({ state: 'scheduled', limit: 10 }),
    Promise.all(SPANS.map((span) => slowParts.show(span.title, () => draw(span)))),
  ]);
  const body = html`${hours}<div class="halves">${days}${weeks}</div>
    <section class="card"><h2>Next up</h2>${table(items, columnsOf('scheduled', status), 'Nothing is scheduled.')}</section>`;
  return { title: 'Upcoming', section: 'Upcoming', body };
}
