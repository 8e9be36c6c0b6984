import type { OperationRecord } from '@operant/core';
import { maskText } from '@operant/core';
import { html } from 'hono/html';
import { ago, link, number, type Page, table, type View } from '../view.ts';
import { firstLine } from './columns.ts';

const NEWEST = 500;

interface Group {
  readonly newest: OperationRecord;
  /** What its messages begin with. */
  readonly stem: string;
  count: number;
}

/** Messages that differ only from their first long number or quoted value on are one error. A secret is never part of the stem. */
function stemOf(record: OperationRecord): string {
  const line = maskText(firstLine(record.errors.at(-1)?.message)).split('•')[0] ?? '';
  return (/^.{12,}?(?=\d{4}|['"{]|$)/.exec(line)?.[0] ?? line).trim();
}

export async function failures({ app, status }: View): Promise<Page> {
  const { items } = await app.list({ state: 'failed', limit: NEWEST });
  const groups = new Map<string, Group>();
  for (const record of items) {
    const stem = stemOf(record);
    const group = groups.get(`${record.name}\n${stem}`) ?? { newest: record, stem, count: 0 };
    groups.set(`${record.name}\n${stem}`, group);
    group.count++;
  }
  const errorLink = ({ newest, stem }: Group): unknown =>
    html`<a href="${link({ view: 'operations', state: 'failed', name: newest.name, error: stem })}">${maskText(firstLine(newest.errors.at(-1)?.message)) || 'No message'}</a>`;
  const body = html`<section class="card">
    ${status.counts.failed > NEWEST && html`<h2>The newest ${NEWEST} of ${number(status.counts.failed)}</h2>`}
    ${table(
      [...groups.values()].sort((a, b) => b.count - a.count),
      [
        ['Count', ({ count }) => html`<span class="badge failed">${number(count)}</span>`],
        ['Error', errorLink, 'wide'],
        ['Class', ({ newest }) => newest.name],
        ['Last seen', ({ newest }) => ago(newest.finishedAt, status), 'number'],
      ],
      'Nothing has failed.',
    )}</section>`;
  return { title: 'Failures, by error', section: 'Failures', body };
}
