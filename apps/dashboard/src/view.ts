import { type App, formatDuration, type State, type Status } from '@operant/core';
import { html } from 'hono/html';
import type { Html } from './html.ts';
import type { SlowParts } from './slow-parts.ts';

/** What a page is made from. */
export interface View {
  readonly app: App;
  readonly query: URLSearchParams;
  readonly readOnly: boolean;
  readonly status: Status;
  readonly slowParts: SlowParts;
}

export interface Page {
  readonly title: string;
  /** The item of the navigation that it belongs to. */
  readonly section: string;
  readonly body: Html;
  /** Whether it refreshes itself. Default: yes. */
  readonly live?: boolean;
}

/** The states in the order of an operation's life. */
export const LIFE: readonly State[] = [
  'scheduled',
  'waiting',
  'queued',
  'running',
  'finished',
  'failed',
  'canceled',
  'held',
];

export type Parameters = Record<string, string | null | undefined>;

export function link(parameters: Parameters): string {
  return `?${new URLSearchParams(Object.entries(parameters).filter((entry): entry is [string, string] => !!entry[1]))}`;
}

export function number(value: number): string {
  return value.toLocaleString('en');
}

export function badge(state: State): Html {
  return html`<span class="badge ${state}">${state}</span>`;
}

export function ago(date: Date | null, { now }: Status): Html | string {
  if (!date) return '–';
  const ahead = date.getTime() - now.getTime();
  const span = formatDuration(Math.round(Math.abs(ahead) / 1000) * 1000);
  const text = Math.abs(ahead) < 1000 ? 'just now' : ahead > 0 ? `in ${span}` : `${span} ago`;
  return html`<time datetime="${date.toISOString()}" title="${date.toISOString()}">${text}</time>`;
}

export type Column<Item> = readonly [title: string | Html, cell: (item: Item) => unknown, className?: string];

export function table<Item>(items: readonly Item[], columns: readonly Column<Item>[], ifEmpty: string): Html {
  if (items.length === 0) return html`<p class="empty">${ifEmpty}</p>`;
  return html`<div class="scroll"><table>
    <thead><tr>${columns.map(([title, , className]) => html`<th scope="col" class="${className}">${title}</th>`)}</tr></thead>
    <tbody>${items.map((item) => html`<tr>${columns.map(([, cell, className]) => html`<td class="${className}">${cell(item)}</td>`)}</tr>`)}</tbody>
  </table></div>`;
}

export function postButton(label: string, parameters: Parameters, className: string = ''): Html {
  return html`<form method="post" action="${link(parameters)}"><button class="${className}">${label}</button></form>`;
}
