import { createHash } from 'node:crypto';
import { html } from 'hono/html';
import type { Search } from '../reads/search.ts';
import type { Html } from '../view.ts';

export type Parameters = Record<string, string | number | null | undefined>;

/** Only a query, so that it works under any path. */
export function link(parameters: Parameters): string {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined && value !== null);
  return `?${new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]))}`;
}

export function operationsLink(search: Search): string {
  return link({ view: 'operations', ...search });
}

export function operationLink(id: string, text: unknown = id): Html {
  return html`<a href="${link({ view: 'operation', id })}">${text}</a>`;
}

/** The conditions for a span of time, whose end is not part of it. */
export function during(from: number, to: number): Search {
  return { from: new Date(from).toISOString(), to: new Date(to - 1).toISOString() };
}

/**
 * An element's id, made from the thing that the element stands for. A refresh never turns an element with an id into one
 * with another, so focus and clicks stay with that thing.
 */
export function idFor(...parts: readonly unknown[]): string {
  return `x${createHash('sha1').update(JSON.stringify(parts)).digest('base64url').slice(0, 12)}`;
}
