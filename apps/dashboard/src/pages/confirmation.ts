import { html } from 'hono/html';
import {
  type BulkAction,
  describeDeed,
  describeOutcome,
  hasStopped,
  pageAfter,
  StoredSelection,
} from '../actions/selection.ts';
import { count, number } from '../parts/format.ts';
import { actionForm, field } from '../parts/forms.ts';
import { operationTable } from '../parts/operation-table.ts';
import { card } from '../parts/table.ts';
import { describeCondition, type SearchField } from '../reads/search.ts';
import { type Summary, summarize } from '../reads/summary.ts';
import type { Html, Page, View } from '../view.ts';

/** Names what a bulk action will touch, asks for a yes, and then follows the action to its end. */
export async function confirmation(view: View): Promise<Page> {
  const { inspector, local, query } = view;
  const { key, data } = await StoredSelection.open(inspector, query.get('selection') ?? '');
  const samples: Summary[] = [];
  for await (const rows of inspector.read(data.samples)) samples.push(...rows.map(summarize));

  const conditions = (Object.entries(data.search) as [SearchField, string][]).map(([name, value]) =>
    name === 'cause' && data.cause ? `the cause “${data.cause}”` : describeCondition(name, value, local),
  );
  const scope = data.isTicked
    ? 'These are the ones that you ticked.'
    : `These match the search: ${conditions.join(', ') || 'all operations'}.`;
  const leftOut = Object.entries(data.leftOut).map(
    ([reason, amount]) => html`<p>Not counted, since ${reason}: ${count(amount, 'operation')}.</p>`,
  );
  const deed = describeDeed(data);
  const back = html`<a id="back" href="${pageAfter(data)}">Back to the ${data.search.cause ? 'failures' : 'list'}</a>`;
  const body = html`${card('scope', scope, html`<div class="inner">${leftOut}${progressOf(view, key, data, deed)}<p>${back}</p></div>`)}
    ${samples.length > 0 && card('samples', data.count > samples.length ? `The first ${samples.length} of them` : 'All of them', operationTable(view, 'Selected operations', samples, ''))}`;
  const titles = {
    counting: 'Counting…',
    ready: data.count > 0 ? `${deed}?` : 'Nothing to do',
    acting: `${deed}…`,
    done: 'Done',
  };
  return { title: hasStopped(data, view.now) ? 'Stopped' : titles[data.phase], section: 'Operations', body };
}

function progressOf({ readOnly, now }: View, key: string, data: BulkAction, deed: string): Html {
  const { phase, verb, error } = data;
  const form = (label: string, body?: unknown): Html =>
    readOnly
      ? html`<p>This dashboard is read-only, so this cannot be confirmed here.</p>`
      : actionForm({ do: 'confirm', selection: key }, html`${body}<button class="primary">${label}</button>`);
  if (hasStopped(data, now)) {
    const cause = html`<p class="problem critical">${error ?? 'The process that was at it has stopped.'}</p>`;
    return phase === 'counting'
      ? html`${cause}<p>Nothing was changed.</p>`
      : html`${cause}<p>It was to: ${deed}. Up to then: ${describeOutcome(data)}</p>${form('Go on with the rest')}`;
  }
  if (phase === 'counting')
    return html`<p>Found so far: ${number(data.count)}. Nothing is changed until you confirm.</p>`;
  if (phase !== 'ready') return html`<p>${phase === 'acting' && 'So far: '}${describeOutcome(data)}</p>`;
  if (data.count === 0) return html`<p>No operation here can take this action.</p>`;
  const when = verb === 'reschedule' && field({ name: 'when', label: 'When', example: 'in 2h', isTime: true });
  return html`<p>Operations that come to match later are not touched.${!!data.canceled && ` ${count(data.canceled, 'of them was', 'of them were')} canceled, and did not fail. A retry runs each at once, also if it was due later.`}${verb === 'cancel' && ' Canceling one also cancels its unfinished children, and fails what depends on it.'}${!!data.dependants && ` ${count(data.dependants, 'of them depends', 'of them depend')} on other operations, and will fail again unless those are retried too.`}</p>${form(deed, when)}`;
}
