import type { OperationRecord } from '@operant/core';
import { maskText } from '@operant/core';
import { html } from 'hono/html';
import { VERBS, verbsFor } from '../actions.ts';
import type { Html } from '../html.ts';
import { filterOf, type Search, searchOf } from '../search.ts';
import { type Column, LIFE, link, number, type Page, table, type View } from '../view.ts';
import { columnsOf } from './columns.ts';
import { operation } from './operation.ts';

const PAGE_SIZE = 25;
const INPUTS = [
  ['name', 'Class', 'mail.welcome'],
  ['queue', 'Queue', 'default'],
  ['tag', 'Tag', ''],
  ['key', 'Key', ''],
  ['where', 'Payload field', 'userId=7'],
] as const;

export function hidden(values: Iterable<readonly [string, string]>): Html[] {
  return [...values].map(([name, value]) => html`<input type="hidden" name="${name}" value="${value}">`);
}

export async function operations(view: View): Promise<Page> {
  const { app, query, status, readOnly } = view;
  if (query.get('id')?.trim()) return operation(view);
  const search = searchOf(query);
  const { items, cursor } = await app.list({ ...filterOf(search), limit: PAGE_SIZE, cursor: query.get('cursor') });
  const verbs = readOnly || items.length === 0 ? [] : verbsFor(search.state);
  const tick: Column<OperationRecord> = [
    html`<input type="checkbox" data-all aria-label="Select all on this page">`,
    ({ id }) => html`<input type="checkbox" name="id" value="${id}" aria-label="Select ${id}">`,
  ];
  const stillScanning = cursor !== null && items.length < PAGE_SIZE;
  const stateLink = (state: string | undefined, count: number): Html =>
    html`<a href="${link({ view: 'operations', ...search, state })}" aria-current="${state === search.state && 'page'}"><span class="key ${state}">${state ?? 'all'}</span><span class="soft">${number(count)}</span></a>`;

  const body = html`<div class="sided">
    <nav class="card states" aria-label="States">${stateLink(
      undefined,
      LIFE.reduce((sum, state) => sum + status.counts[state], 0),
    )}${LIFE.map((state) => stateLink(state, status.counts[state]))}</nav>
    <div>${searchForm(search)}
      <form class="card">${hidden(Object.entries({ view: 'confirmation', ...search }))}
        ${verbs.length > 0 && html`<div class="bar top">${verbs.map((verb) => html`<button name="do" value="${verb}">${VERBS[verb].label}…</button>`)}<span class="soft">the ticked ones, or all that match</span></div>`}
        ${table(items, [...(verbs.length > 0 ? [tick] : []), ...columnsOf(search.state, status)], stillScanning ? 'None so far.' : 'No operations match.')}
        ${cursor && html`<div class="bar"><span class="soft">${stillScanning && 'This is what the search has found so far.'}</span><a class="push" href="${link({ view: 'operations', ...search, cursor })}">${stillScanning ? 'Search further' : 'Next page'} →</a></div>`}
      </form>
    </div></div>`;
  return { title: 'Operations', section: 'Operations', body };
}

function searchForm(search: Search): Html {
  const { state, group, parent, error, from, to } = search;
  const kept = Object.entries({ view: 'operations', state, group, parent, error, from, to }).filter(
    (entry): entry is [string, string] => !!entry[1],
  );
  const narrowed = [
    group && `group ${group}`,
    parent && `children of ${parent}`,
    error && `error has “${maskText(error)}”`,
    from && `from ${from}`,
    to && `to ${to}`,
  ]
    .filter(Boolean)
    .join(', ');
  return html`<div class="card"><form class="search" role="search">${hidden(kept)}
      <label>Id<input name="id"></label>
      ${INPUTS.map(([field, label, example]) => html`<label>${label}<input name="${field}" value="${search[field]}" placeholder="${example}"></label>`)}
      <button class="primary">Search</button>
    </form>${narrowed && html`<div class="inner soft">Also: ${narrowed}. <a href="${link({ view: 'operations', state })}">Clear</a></div>`}</div>`;
}
