import { noCounts, STATES, type State, totalOf } from '@operant/core';
import { html } from 'hono/html';
import { ALL_VERBS, statesOf, VERBS } from '../actions/verbs.ts';
import { FieldError } from '../errors.ts';
import { count, freshness, number } from '../parts/format.ts';
import { actionButton, type Field, field, searchForm } from '../parts/forms.ts';
import { idFor, link, operationsLink } from '../parts/links.ts';
import { operationTable } from '../parts/operation-table.ts';
import { card, tabs } from '../parts/table.ts';
import { type Listing, PAGE_SIZE, readStatePage, readSurvey, storedCounts } from '../reads/listing.ts';
import {
  describeCondition,
  parseSearch,
  type Query,
  type Search,
  type SearchField,
  searchOf,
  shownValue,
} from '../reads/search.ts';
import type { Reading } from '../reads/shared-reads.ts';
import type { Html, Page, View } from '../view.ts';
import { operation } from './operation.ts';

/** Sorting operations of all states by age means reading them all. With more than this, each state has a list of its own. */
const MOST_IN_ONE_LIST = 5000;
const SHOWN_OF_A_STATE = 5;
/** More would make the address too long for some servers. */
const PAGES_BACK = 40;

const INPUTS: readonly (Field & { readonly name: SearchField })[] = [
  { name: 'name', label: 'Class' },
  { name: 'queue', label: 'Queue' },
  { name: 'tag', label: 'Tag' },
  { name: 'key', label: 'Key' },
  { name: 'group', label: 'Group or tenant' },
  { name: 'where', label: 'Payload field', example: 'userId=7' },
  { name: 'error', label: 'Error text', example: 'timed out' },
  { name: 'from', label: 'Ended, or due, from', example: '2h ago', isTime: true },
  { name: 'to', label: 'To', isTime: true },
];

export async function operations(view: View): Promise<Page> {
  const [search, id] = [searchOf(view.query), view.query.get('id')?.trim()];
  try {
    if (id && (await view.inspector.row(id))) return await operation(view);
    if (id) throw new FieldError('id', 'No operation has this id. It may have been pruned.');
    const results = await resultsOf(view, search, parseSearch(search, view.local, view.now));
    return { title: 'Operations', section: 'Operations', body: html`${form(view, search)}${results}` };
  } catch (error) {
    if (!(error instanceof FieldError)) throw error;
    return {
      title: 'Operations',
      section: 'Operations',
      body: form(view, search, error),
      status: error.field === 'id' ? 404 : 400,
    };
  }
}

function form({ query, local, status }: View, search: Search, error?: FieldError): Html {
  const errorIn = (name: string): string | undefined => (error?.field === name ? error.message : undefined);
  const suggestions: Partial<Record<SearchField, string[]>> = {
    name: [...new Set(status.classes.map(({ name }) => name))].sort().slice(0, 200),
    queue: status.queues.map(({ name }) => name).slice(0, 200),
  };
  const inputs = INPUTS.map((input) =>
    field({
      ...input,
      value: shownValue(input.name, search[input.name] ?? '', local),
      error: errorIn(input.name),
      suggestions: suggestions[input.name],
    }),
  );
  const others = (Object.entries(search) as [SearchField, string][]).filter(
    ([name]) => !INPUTS.some((input) => input.name === name),
  );
  const chip = ([name, value]: [SearchField, string]): Html =>
    html`<a id="${idFor('chip', name)}" class="chip" href="${operationsLink({ ...search, [name]: undefined })}" aria-label="Remove the condition: ${describeCondition(name, value, local)}">${describeCondition(name, value, local)} ×</a>`;
  return html`<div id="search" class="card controls">${searchForm(
    'Operations',
    { view: 'operations', ...Object.fromEntries(others) },
    html`${field({ name: 'id', label: 'Id', value: query.get('id'), error: errorIn('id') })}${inputs}<button class="primary">Search</button>`,
  )}${others.length > 0 && html`<div class="bar">${others.map(chip)}<span class="field-error">${errorIn('state')}</span></div>`}</div>`;
}

async function resultsOf(view: View, search: Search, query: Query): Promise<Html> {
  const { state } = query;
  const [cursor, before] = ['cursor', 'before'].map((name) => view.query.get(name) ?? undefined);
  const parameter = cursor === undefined ? 'before' : 'cursor';
  // A scan goes only one way, so the address keeps where the latest pages began. The empty text stands for the first page.
  const earlier = view.query.getAll('earlier');
  const pageLink = (name: string, start: string, trail: readonly string[]): string =>
    link({ view: 'operations', ...search, [name]: start || undefined }) +
    trail
      .slice(-PAGES_BACK)
      .map((own) => `&earlier=${encodeURIComponent(own)}`)
      .join('');
  const previous =
    earlier.length > 0 &&
    html`<a id="previous-page" href="${pageLink(parameter, earlier.at(-1) ?? '', earlier.slice(0, -1))}">← Previous page</a>`;
  const stored = query.isCounted ? storedCounts(view, search) : undefined;
  const isByState = !!stored && !state && !before && totalOf(stored) > MOST_IN_ONE_LIST;
  const isByAge = !isByState && (!state || !!query.linked);
  const [survey, ...pages] = await Promise.all([
    isByAge || !stored ? readSurvey(view, search, query, isByAge ? { state, before } : {}) : undefined,
    ...(isByAge ? [] : STATES)
      .filter((own) => (state ? own === state : stored?.[own]))
      .map(async (own) => ({
        state: own,
        reading: await readStatePage(view, search, query, {
          state: own,
          cursor,
          size: state ? PAGE_SIZE : SHOWN_OF_A_STATE,
        }),
      })),
  ]);

  const counts = stored ?? survey?.value?.counts ?? noCounts();
  const figure = (amount: number): string => `${number(amount)}${stored || survey?.isWhole ? '' : '+'}`;
  const states = [undefined, ...STATES].map((own) => ({
    key: own ?? 'all',
    text: html`<span class="key ${own ?? 'plain'}">${own ?? 'all'}</span> <span class="soft">${figure(own ? counts[own] : totalOf(counts))}</span>`,
    href: operationsLink({ ...search, state: own }),
    isCurrent: own === state,
  }));
  const list = (name: string, title: string, reading: Reading<Listing>, onward: Html | false): Html => {
    const { items = [], scanned = 0 } = reading.value ?? {};
    const ifEmpty = reading.isWhole
      ? 'No operations match.'
      : `None among the first ${count(scanned, 'operation')}. The search goes on.`;
    const first =
      (cursor ?? before) && html`<a id="first-page" href="${operationsLink(search)}">⇤ First page</a>${previous}`;
    const aside = freshness(reading, ...(survey && !stored ? [survey] : []));
    return card(
      name,
      title,
      html`${operationTable(view, name, items, ifEmpty, !view.readOnly)}<div class="bar pages">${first}${onward}</div>`,
      aside,
    );
  };
  const nextPage = (name: string, { value, isWhole }: Reading<Listing>): Html | false =>
    isWhole &&
    !!value?.next &&
    html`<a id="next-page" href="${pageLink(name, value.next, [...earlier, cursor ?? before ?? ''])}">Next page →</a>`;
  const ofState = ({ state: own, reading }: (typeof pages)[number]): Html =>
    state
      ? list('Operations', ORDER_OF[own], reading, nextPage('cursor', reading))
      : list(
          `Operations that are ${own}`,
          `${number(counts[own])} ${own}`,
          reading,
          html`<a href="${operationsLink({ ...search, state: own })}">All that are ${own} →</a>`,
        );

  return html`<div id="states" class="card controls">${tabs('States', states)}${!view.readOnly && bulkActions(search, state)}</div>
    ${isByAge && survey ? list('Operations', 'Newest first', survey, nextPage('before', survey)) : pages.map(ofState)}`;
}

const ORDER_OF: Readonly<Record<State, string>> = {
  running: 'By id',
  queued: 'Soonest first',
  scheduled: 'Soonest first',
  waiting: 'Soonest first',
  held: 'Soonest first',
  failed: 'Latest first',
  finished: 'Latest first',
  canceled: 'Latest first',
};

/** The script keeps the ticks of one search across its pages, and adds them to the request. */
function bulkActions(search: Search, state: State | undefined): Html {
  const verbs = ALL_VERBS.filter(
    (verb) =>
      (verb !== 'undo' || search.undos) &&
      (verb !== 'proceed' || search.diverged) &&
      (!state || statesOf(verb).includes(state)),
  );
  return html`<div id="bulk" class="bar" data-ticks="${operationsLink(search)}">${
    verbs.length > 0 &&
    html`${verbs.map((verb) => actionButton(`${VERBS[verb].label}…`, { do: 'select', verb, ...search }))}
      <span id="tick-scope" data-owner="script">for all that match</span>
      <button type="button" id="tick-page" class="quiet">Tick this page</button>
      <button type="button" id="tick-none" class="quiet">Clear the ticks</button>`
  }</div>`;
}
