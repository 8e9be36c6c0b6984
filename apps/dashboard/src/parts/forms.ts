import { html } from 'hono/html';
import type { Html, View } from '../view.ts';
import { idFor, link, type Parameters } from './links.ts';

interface ButtonOptions {
  /** For where the same button can be twice on a page. */
  readonly place?: string;
  /** Names the thing that it acts on, for those who do not see its row. */
  readonly target?: string;
  /** It keeps its place and its focus, so that no other button moves under a click that was meant for it. */
  readonly isDisabled?: boolean;
}

export function actionButton(
  label: string,
  parameters: Parameters,
  { place, target, isDisabled }: ButtonOptions = {},
): Html {
  return html`<button type="button" id="${idFor(place, parameters)}" data-post="${link(parameters)}" aria-disabled="${String(!!isDisabled)}" aria-label="${target ? `${label} ${target}` : label}">${label}</button>`;
}

/** The script sends its fields in the query, beside these parameters. */
export function actionForm(parameters: Parameters, body: unknown): Html {
  return html`<form id="${idFor('form', parameters)}" class="fields" method="post" action="${link(parameters)}" autocomplete="off" novalidate>${body}</form>`;
}

/** With `autocomplete` on, going back would put an earlier search in the fields of this one's results. */
export function searchForm(label: string, kept: Parameters, body: unknown): Html {
  const hidden = [...new URLSearchParams(link(kept))].map(
    ([name, value]) => html`<input type="hidden" name="${name}" value="${value}">`,
  );
  return html`<form id="${idFor('search', label)}" class="fields" role="search" aria-label="${label}" autocomplete="off">${hidden}${body}</form>`;
}

export interface Field {
  readonly name: string;
  readonly label: string;
  readonly value?: string | number | null | undefined;
  readonly example?: string;
  readonly error?: string | undefined;
  readonly suggestions?: readonly string[];
  /** Adds a date picker, which writes into the field. */
  readonly isTime?: boolean;
}

export function field({ name, label, value, example, error, suggestions, isTime }: Field): Html {
  const id = `field-${name}`;
  const picker = html`<input type="datetime-local" id="${id}-picker" data-picks="${id}" aria-label="Pick from a calendar: ${label}">`;
  return html`<div id="${id}-box" class="field ${isTime && 'wide'}"><label for="${id}">${label}</label>
    <div class="inputs"><input id="${id}" name="${name}" value="${value}" placeholder="${example}" list="${id}-list" aria-describedby="${id}-error" aria-invalid="${String(!!error)}" spellcheck="false">${isTime && picker}</div>
    <datalist id="${id}-list">${suggestions?.map((suggestion) => html`<option value="${suggestion}"></option>`)}</datalist>
    <p id="${id}-error" class="field-error" aria-live="polite">${error}</p></div>`;
}

/** A box that narrows a list by any text in its items, and the test of whether an item has all the words in that box. */
export function textSearch(
  { query }: View,
  label: string,
  kept: Parameters,
): { form: Html; has(...texts: (string | null | undefined)[]): boolean } {
  const text = query.get('q') ?? '';
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  return {
    form: searchForm(label, kept, html`${field({ name: 'q', label, value: text })}<button>Search</button>`),
    has: (...texts) => words.every((word) => texts.some((own) => own?.toLowerCase().includes(word))),
  };
}
