import { formatDuration } from '@operant/core';
import { html } from 'hono/html';
import { ago, link, number, type Page, table, type View } from '../view.ts';
import { firstLine } from './columns.ts';

const SHOWN = 100;

export async function limits({ app, status }: View): Promise<Page> {
  const groups = await app.limits({ limit: SHOWN });
  const body = html`<section class="card">${table(
    groups,
    [
      ['Limit', ({ name }) => name],
      ['Group', ({ group }) => firstLine(group ?? '–'), 'wide'],
      [
        'Active',
        ({ active, concurrency }) =>
          concurrency === null ? number(active) : `${number(active)} of ${number(concurrency)}`,
        'number',
      ],
      [
        'Rate',
        ({ rate, started }) =>
          rate ? `${number(started)} of ${number(rate.max)} in ${formatDuration(rate.per)}` : '–',
        'number',
      ],
      ['Resumes', ({ postponedUntil }) => ago(postponedUntil, status), 'number'],
      [
        'Line',
        ({ name, group }) =>
          html`<a href="${link({ view: 'operations', state: 'waiting', name: status.classes.some((own) => own.name === name) ? name : undefined, group })}">waiting</a>`,
        'number',
      ],
    ],
    'No limit is in use now.',
  )}${groups.length === SHOWN && html`<div class="bar soft">These are the first ${SHOWN}.</div>`}</section>`;
  return { title: 'Limits', section: 'Limits', body };
}
