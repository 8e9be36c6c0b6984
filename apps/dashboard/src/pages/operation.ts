import {
  groupsOf,
  hasEnded,
  isRetrying,
  isSecret,
  notFound,
  type Row,
  referenceTo,
  toRecord,
  waitOf,
} from '@operant/core';

import { html } from 'hono/html';
import { ALL_VERBS, appliesTo, VERBS } from '../actions/verbs.ts';
import { showMasked } from '../masking.ts';
import { count, freshness, number, time } from '../parts/format.ts';
import { actionButton, actionForm, field } from '../parts/forms.ts';
import { errorsCard, logCard } from '../parts/history.ts';
import { link, operationLink, operationsLink } from '../parts/links.ts';
import { operationTable, stateBadge } from '../parts/operation-table.ts';
import { card } from '../parts/table.ts';
import { type JournalLine, waterfall } from '../parts/waterfall.ts';
import { whyNotRunning } from '../parts/why-not-running.ts';
import { mayHave, RELATIONS, type Relation, type Relatives, relativesOf, SEARCH_FIELD } from '../reads/relations.ts';
import type { Reading } from '../reads/shared-reads.ts';
import { shorten } from '../reads/summary.ts';
import type { Html, Page, View } from '../view.ts';

const TITLES: Readonly<Record<Relation, string>> = {
  dependencies: 'It depends on',
  dependants: 'These depend on it',
  children: 'Its children',
};

/** The row without its large values, and those as they are shown. So what is kept for other tabs is small. */
interface Details {
  readonly row: Row;
  readonly reason: string | null;
  readonly values: readonly (readonly [title: string, text: string])[];
}

export async function operation(view: View): Promise<Page> {
  const { inspector, query } = view;
  const id = (query.get('view') === 'operations' ? query.get('id')?.trim() : query.get('id')) ?? '';
  const { row, reason, values } = await view.read(['operation', id], () => detailsOf(view, id));
  const relations = RELATIONS.filter((relation) => mayHave(row, relation));
  const [limits, journal, ...relatives] = await Promise.all([
    view.read(['limits of', id, row.token], () => inspector.limitsOf(row)),
    view.readSlowly(['journal', id], () => journalOf(view, row)),
    ...relations.map((relation) => readRelatives(view, id, relation)),
  ]);
  const of = (relation: Relation): Relatives | undefined => relatives[relations.indexOf(relation)]?.value;
  const why = whyNotRunning(view, {
    row,
    reason,
    limits,
    dependencies: of('dependencies'),
    children: of('children'),
    dependants: of('dependants'),
    undone: journal.value?.filter(({ kind, status }) => kind === 'undo' && status === 'done').length ?? 0,
  });

  const body = html`${card('state', stateBadge({ state: row.state, isRetrying: isRetrying(row) }), html`<div id="why" class="inner why">${why.map((sentence) => html`<p>${sentence}</p>`)}</div>${!view.readOnly && controls(view, row, journal.value ?? [])}`, (relations.length > 0 || row.features?.parent !== undefined) && html`<a id="graph" href="${link({ view: 'graph', id })}">Show the graph</a>`)}
    ${waterfall(view, row, journal, of('children'))}
    <div id="facts" class="halves">${card('details', 'Details', facts(view, row))}
      <div id="values">${values.map(([title, text]) => card(title, title, html`<pre class="inner">${text}</pre>`))}</div></div>
    ${relations.map((relation, index) => relativesCard(view, row, relation, relatives[index] as Reading<Relatives>))}
    ${errorsCard(view, row)}${logCard(view, row)}`;
  return { title: row.policy.name, section: 'Operations', body };
}

const LONGEST_SHOWN = 50_000;

async function detailsOf({ inspector }: View, id: string): Promise<Details> {
  const found = await inspector.row(id);
  if (!found) throw notFound(id);
  const { payload, progress, result, reason } = toRecord(found.row);
  const shown = (value: unknown): string => {
    const text = showMasked(value);
    return text.length > LONGEST_SHOWN
      ? `${text.slice(0, LONGEST_SHOWN).toWellFormed()}\n… The rest is left out. "operant show" with --json prints all.`
      : text;
  };
  const values = Object.entries({ Payload: payload, Progress: progress, Result: result }).flatMap(([title, value]) =>
    value === undefined ? [] : [[title, shown(value)] as const],
  );
  return structuredClone({
    row: { ...found.row, payload: '', progress: null, result: null },
    reason: found.reason ?? reason,
    values,
  });
}

async function journalOf({ inspector }: View, row: Row): Promise<JournalLine[]> {
  const lines: JournalLine[] = [];
  for await (const { value, isLong, ...entry } of inspector.timeline(row)) {
    // A step's name says what its result is, as a field's does.
    const show = (): string =>
      value === undefined ? '' : shorten(showMasked(isSecret(entry.name) ? { [entry.name]: value } : value, true));
    lines.push({ ...entry, showValue: isLong ? () => '(a long value)' : show });
  }
  return lines;
}

function readRelatives({ inspector, readSlowly }: View, id: string, relation: Relation): Promise<Reading<Relatives>> {
  return readSlowly<Relatives>([relation, id], async (progress) => {
    let found: Relatives = { total: 0, counts: new Map(), mostUrgent: [] };
    for await (found of relativesOf(inspector, id, relation)) progress(() => found);
    return found;
  });
}

function relativesCard(view: View, { id, features }: Row, relation: Relation, reading: Reading<Relatives>): Html {
  const { total = 0, mostUrgent = [] } = reading.value ?? {};
  const gone = reading.isWhole && relation === 'dependencies' ? (features?.after?.length ?? 0) - total : 0;
  const all =
    total > mostUrgent.length &&
    html`<a href="${operationsLink({ [SEARCH_FIELD[relation]]: id })}">All ${number(total)}${reading.isWhole ? '' : '+'} →</a>`;
  const list = operationTable(view, TITLES[relation], mostUrgent, reading.isWhole ? 'None is in the store.' : '');
  return card(
    relation,
    `${TITLES[relation]}: ${number(total)}`,
    html`${list}<div class="bar pages"><span class="soft">${gone > 0 && `${count(gone, 'other was', 'others were')} pruned or deleted.`}</span>${all}</div>`,
    freshness(reading),
  );
}

const STEPS_SUGGESTED = 100;

/** Every button keeps its place in all states. */
function controls({ now }: View, row: Row, journal: readonly JournalLine[]): Html {
  const operation = referenceTo(row);
  const buttons = ALL_VERBS.filter(
    (verb) =>
      verb !== 'reschedule' &&
      (verb !== 'undo' || row.features?.undos !== undefined) &&
      (verb !== 'proceed' || row.features?.steps),
  ).map((verb) =>
    actionButton(VERBS[verb].label, { do: 'act', verb, operation }, { isDisabled: !appliesTo(verb, row, now) }),
  );
  const reach = [
    mayHave(row, 'children') && 'cancels its unfinished children',
    mayHave(row, 'dependants') && row.features?.parent === undefined && 'fails what depends on it',
  ].filter(Boolean);
  const awaited = waitOf(row)?.messages?.names ?? [];
  const submit = (label: string, isDisabled: boolean): Html =>
    html`<button aria-disabled="${String(isDisabled)}">${label}</button>`;
  const reschedule = html`${field({ name: 'when', label: 'When', example: 'in 2h', isTime: true })}${submit('Reschedule', !appliesTo('reschedule', row, now))}`;
  const send = html`${field({ name: 'message', label: 'Message name', value: awaited[0], suggestions: awaited })}${field({ name: 'value', label: 'Value, as JSON', example: '{"by": "finance"}' })}${submit('Send', hasEnded(row.state))}`;
  const steps = [...new Set(journal.filter(({ kind }) => kind !== 'message').map(({ name }) => name))].slice(
    0,
    STEPS_SUGGESTED,
  );
  const rewind = html`${field({ name: 'step', label: 'Step to rewind to', example: steps[0], suggestions: steps })}${submit('Undo and retry from there', !hasEnded(row.state) && !row.features?.diverged)}`;
  return html`<div id="controls" class="controls"><div class="bar">${buttons}${reach.length > 0 && !hasEnded(row.state) && html`<span id="reach" class="soft">A cancel also ${reach.join(', and ')}.</span>`}</div>${actionForm({ do: 'act', verb: 'reschedule', operation }, reschedule)}${actionForm({ do: 'send', operation }, send)}${!!row.features?.steps && actionForm({ do: 'rewind', operation }, rewind)}</div>`;
}

function facts(view: View, row: Row): Html {
  const groups = [...new Set(groupsOf(row))];
  const { id, name, queue, parentId, key, duplicateOf, tick, expiresAt, version, priority, attempts, tags, createdAt } =
    toRecord(row);
  const to = (search: Parameters<typeof operationsLink>[0], text: string): Html =>
    html`<a href="${operationsLink(search)}">${shorten(text) || '(empty)'}</a> `;
  const all = {
    Id: html`<span class="mono">${id}</span>`,
    Class: html`<a href="${link({ view: 'class', name })}">${name}</a>`,
    Queue: to({ queue }, queue),
    Parent: parentId !== null && operationLink(parentId),
    Key: key !== null && to({ key }, key),
    'Done instead by': duplicateOf !== null && operationLink(duplicateOf),
    Group: groups.length > 0 && groups.map((group) => to({ group }, group)),
    Tags: tags.length > 0 && tags.map((tag) => to({ tag }, tag)),
    Created: time(createdAt, view),
    Tick: tick !== null && time(tick, view),
    Expires: expiresAt !== null && time(expiresAt, view),
    'Payload version': version > 1 && version,
    Priority: priority,
    Attempts: attempts,
    'Tries spent': row.failures > 0 && !row.features?.cleanup && `${row.failures} of ${row.policy.tries}`,
  };
  return html`<dl class="inner">${Object.entries(all).map(([title, fact]) => fact !== false && html`<div><dt>${title}</dt><dd>${fact}</dd></div>`)}</dl>`;
}
