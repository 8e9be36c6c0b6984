import type { OperationRecord } from '@operant/core';
import { maskText } from '@operant/core';
import { html } from 'hono/html';
import { ago, link, number, type Page, table, type View } from '../view.ts';
import { firstLine } from './columns.ts';

const NEWEST = 500;

/** What the page needs of a record, whose payload may be large. */
type Failure = Pick<OperationRecord, 'name' | 'finishedAt'> & { readonly message: string };

interface Group {
  readonly newest: Failure;
  /** What its messages begin with. */
  readonly stem: string;
  count: number;
}

/** Messages that differ only from their first long number or quoted value on are one error. A secret is never part of the stem. */
function stemOf({ message }: Failure): string {
  const line = message.split('•')[0] ?? '';
  return (/^.{12,}?(?=\d{4}|['"{]|$)/.exec(line)?.[0] ?? line).trim();
}

async function newestFailures(app: View['app']): Promise<Failure[]> {
  const found: Failure[] = [];
  for (let cursor: string | null | undefined; cursor !== null && found.length < NEWEST; ) {
    const page = await app.list({ state: 'failed', limit: NEWEST - found.length, cursor });
    for (const { name, finishedAt, errors } of page.items)
      found.push({ name, finishedAt, message: maskText(firstLine(errors.at(-1)?.message)) });
    cursor = page.cursor;
  }
  return found;
}

export async function failures({ app, status }: View): Promise<Page> {
  const groups = new Map<string, Group>();
  for (const record of await newestFailures(app)) {
    const stem = stemOf(record);
    const group = groups.get(`${record.name}\n${stem}`) ?? { newest: record, stem, count: 0 };
    groups.set(`${record.name}\n${stem}`, group);
    group.count++;
  }
  const errorLink = ({ newest, stem }: Group): unknown =>
    html`<a href="${link({ view: 'operations', state: 'failed', name: newest.name, error: stem })}">${newest.message || 'No message'}</a>`;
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
