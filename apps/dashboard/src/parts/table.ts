import { html } from 'hono/html';
import type { Html, View } from '../view.ts';
import { number } from './format.ts';
import { idFor, link } from './links.ts';

/** On a narrow screen each row is a card, and each cell has its column's title. */
export type Column<Item> = readonly [title: string, cell: (item: Item) => unknown, classes?: string];

export interface Table<Item> {
  /** Sets it apart from the other tables of its page. */
  readonly name: string;
  readonly items: readonly Item[];
  /** Tells an item from all others, at every refresh. */
  keyOf(item: Item): unknown;
  readonly columns: readonly (Column<Item> | false)[];
  readonly ifEmpty: string;
}

const PAGE_SIZE = 25;

export function table<Item>({ name, items, keyOf, ifEmpty, ...rest }: Table<Item>): Html {
  const columns = rest.columns.filter((column) => column !== false);
  const row = (item: Item): Html =>
    html`<tr id="${idFor(name, keyOf(item))}">${columns.map(([title, cell, classes]) => html`<td class="${classes}" data-title="${title}">${cell(item)}</td>`)}</tr>`;
  return html`<div id="${idFor('table', name)}" class="table"><table aria-label="${name}">
    <thead><tr>${columns.map(([title, , classes]) => html`<th scope="col" class="${classes}">${title}</th>`)}</tr></thead>
    <tbody id="${idFor('rows', name)}">${items.map(row)}</tbody>
  </table><p class="empty">${items.length === 0 && ifEmpty}</p></div>`;
}

/** One page of a list that is held whole. */
export interface ListPage<Item> {
  readonly items: readonly Item[];
  readonly page: number;
  readonly total: number;
  /** The query's parameter that has the page's number. */
  readonly parameter: string;
}

export function pageOf<Item>({ query }: View, all: readonly Item[], parameter = 'page'): ListPage<Item> {
  const page = Math.max(1, Math.min(Math.trunc(Number(query.get(parameter))) || 1, Math.ceil(all.length / PAGE_SIZE)));
  return { items: all.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE), page, total: all.length, parameter };
}

export function pageLinks({ query }: View, { items, page, total, parameter }: ListPage<unknown>): Html | false {
  const to = (other: number, text: string): Html =>
    html`<a id="${idFor(parameter, text)}" href="${link({ ...Object.fromEntries(query), [parameter]: other })}">${text}</a>`;
  const last = (page - 1) * PAGE_SIZE + items.length;
  return (
    total > PAGE_SIZE &&
    html`<div class="bar pages"><span class="soft">${number(last - items.length + 1)} to ${number(last)} of ${number(total)}</span>${page > 1 && to(page - 1, '← Previous page')}${last < total && to(page + 1, 'Next page →')}</div>`
  );
}

export function pagedTable<Item>(view: View, whole: Table<Item>, parameter?: string): Html {
  const page = pageOf(view, whole.items, parameter);
  return html`${table({ ...whole, items: page.items })}${pageLinks(view, page)}`;
}

/** `aside` stands beside the title. */
export function card(name: string, title: unknown, body: unknown, aside?: unknown): Html {
  return html`<section id="${idFor('card', name)}" class="card"><div class="head"><h2>${title}</h2>${aside}</div>${body}</section>`;
}

/** Links of which one is chosen. */
export function tabs(
  name: string,
  all: readonly { text: unknown; key: string; href: string; isCurrent: boolean }[],
): Html {
  const tab = ({ text, key, href, isCurrent }: (typeof all)[number]): Html =>
    html`<a id="${idFor(name, key)}" href="${href}" aria-current="${isCurrent ? 'page' : 'false'}">${text}</a>`;
  return html`<nav id="${idFor('tabs', name)}" class="tabs" aria-label="${name}">${all.map(tab)}</nav>`;
}
