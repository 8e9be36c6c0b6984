import { html } from 'hono/html';
import { ago, link, type Page, table, type View } from '../view.ts';
import { firstLine } from './columns.ts';

export async function schedules({ app, query, status }: View): Promise<Page> {
  const { items, cursor } = await app.schedules({ cursor: query.get('cursor') });
  const body = html`<section class="card">${table(
    items,
    [
      ['Class', ({ name }) => html`<a href="${link({ view: 'operations', name })}">${name}</a>`],
      [
        'Key',
        ({ key }) => (key === null ? html`<span class="soft">declared by the class</span>` : firstLine(key)),
        'wide',
      ],
      ['Times', ({ cron }) => cron, 'mono'],
      ['Zone', ({ timezone }) => timezone],
      ['Missed ticks', ({ missed }) => missed],
      [
        'Latest',
        ({ lastId }) => (lastId ? html`<a href="${link({ view: 'operation', id: lastId })}">operation</a>` : '–'),
      ],
      ['Next', ({ nextAt }) => ago(nextAt, status), 'number'],
    ],
    'There are no schedules. Give a class a cron, or call app.repeat().',
  )}${cursor && html`<div class="bar"><a class="push" href="${link({ view: 'schedules', cursor })}">Next page →</a></div>`}</section>`;
  return { title: 'Schedules', section: 'Schedules', body };
}
