import type { App, Filter } from '@operant/core';
import { html } from 'hono/html';
import { bulkFilter, VERBS, verbOf } from '../actions.ts';
import { searchOf } from '../search.ts';
import { link, number, type Page, type View } from '../view.ts';

const COUNT_FOR_MS = 80;

/** A bulk action states its count first. */
export async function confirmation({ app, query }: View): Promise<Page> {
  const [verb, ids, search] = [verbOf(query.get('do')), query.getAll('id'), searchOf(query)];
  const { count, exact } =
    ids.length > 0 ? { count: ids.length, exact: true } : await countOf(app, bulkFilter(verb, query));
  const amount = `${exact ? '' : 'at least '}${number(count)} operation${count === 1 ? '' : 's'}`;
  const action = `${link({ do: verb, ...search, all: ids.length > 0 ? null : 'yes' })}${ids.map((id) => `&id=${encodeURIComponent(id)}`).join('')}`;
  const scope =
    ids.length > 0
      ? 'These are the ones that you ticked.'
      : `These are all that match the search and can take this action${exact ? '.' : '. The count stopped early; the action will not.'}`;
  const body = html`<form class="card" method="post" action="${action}">
    <h2>${scope}</h2>
    <div class="bar">
      ${verb === 'reschedule' && html`<input name="when" required aria-label="When" placeholder="in 2h, or an ISO time">`}
      ${(count > 0 || !exact) && html`<button class="primary">${VERBS[verb].label}</button>`}
      <a href="${link({ view: 'operations', ...search })}">Go back</a>
    </div>
  </form>`;
  return { title: `${VERBS[verb].label}: ${amount}?`, section: 'Operations', body, live: false };
}

/** A filter that must scan is counted only for a moment. */
async function countOf(app: App, filter: Filter): Promise<{ count: number; exact: boolean }> {
  if (Object.keys(filter).every((key) => ['state', 'name', 'queue'].includes(key))) {
    return { count: Object.values(await app.counts(filter)).reduce((a, b) => a + b), exact: true };
  }
  const began = performance.now();
  let [count, cursor]: [number, string | null] = [0, null];
  do {
    const page = await app.list({ ...filter, cursor, limit: 1000 });
    [count, cursor] = [count + page.items.length, page.cursor];
  } while (cursor && performance.now() - began < COUNT_FOR_MS);
  return { count, exact: cursor === null };
}
