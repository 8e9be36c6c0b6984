import type { App } from '@operant/core';
import { isSecret, maskText, notFound, type OperationRecord, type Status } from '@operant/core';
import { html } from 'hono/html';
import { VERBS, type Verb, verbsFor } from '../actions.ts';
import type { Html } from '../html.ts';
import { showMasked } from '../masking.ts';
import { ago, badge, type Column, link, number, type Page, postButton, table, type View } from '../view.ts';
import { columnsOf } from './columns.ts';

/** Of its steps and dependencies. */
const SHOWN = 50;

export async function operation({ app, query, status, readOnly }: View): Promise<Page> {
  const id = query.get('id')?.trim() ?? '';
  const record = await app.get(id);
  if (!record) throw notFound(id);
  const control = (verb: Verb): Html => {
    const parameters = { do: verb, id, single: 'yes' };
    if (verb !== 'reschedule') return postButton(VERBS[verb].label, parameters, verb === 'cancel' ? '' : 'primary');
    return html`<form method="post" action="${link(parameters)}"><input name="when" required aria-label="When" placeholder="in 2h, or an ISO time"><button>Reschedule</button></form>`;
  };
  const value = (title: string, stored: unknown): Html | false =>
    stored !== undefined && html`<section class="card"><h2>${title}</h2><pre>${showMasked(stored)}</pre></section>`;
  const facts = {
    Id: html`<span class="mono">${id}</span>`,
    Queue: html`<a href="${link({ view: 'operations', queue: record.queue })}">${record.queue}</a>`,
    ...(record.parentId === null
      ? {}
      : { Parent: html`<a href="${link({ view: 'operation', id: record.parentId })}">${record.parentId}</a>` }),
    ...(record.children > 0
      ? { Children: html`<a href="${link({ view: 'operations', parent: id })}">${number(record.children)}</a>` }
      : {}),
    ...(record.key === null ? {} : { Key: record.key }),
    ...(record.group === null ? {} : { Group: record.group }),
    ...(record.tick ? { Tick: stamp(record.tick) } : {}),
    ...(record.expiresAt ? { Expires: ago(record.expiresAt, status) } : {}),
    ...(record.version > 1 ? { 'Payload version': record.version } : {}),
    Priority: record.priority,
    Attempts: record.attempts,
    Tags:
      record.tags.length > 0
        ? record.tags.map((tag) => html`<a href="${link({ view: 'operations', tag })}">${tag}</a> `)
        : '–',
  };
  const attempts = [...new Set([...record.errors, ...record.logs].map(({ attempt }) => attempt))].sort((a, b) => b - a);

  const body = html`
    <div class="bar">${badge(record.state)}<span class="soft">${maskText(record.reason ?? '')}</span><span class="push"></span>${!readOnly && verbsFor(record.state).map(control)}</div>
    <div class="halves">
      <section class="card"><h2>Timeline</h2>${timeline(record, status)}</section>
      <section class="card"><h2>Details</h2><dl class="inner">${Object.entries(facts).map(([name, fact]) => html`<div><dt>${name}</dt><dd>${fact}</dd></div>`)}</dl></section>
    </div>
    ${value('Payload', record.payload)}${value('Progress', record.progress)}${value('Result', record.result)}
    ${await stepsCard(app, record)}${await dependenciesCard(app, record, status)}
    ${attempts.map((attempt) => attemptCard(record, attempt))}`;
  return { title: record.name, section: 'Operations', body };
}

/** The latest of its steps, waits, messages and undos. */
async function stepsCard(app: App, { id, steps }: OperationRecord): Promise<Html | false> {
  const rows: { kind: string; name: string; status: string; text: string }[] = [];
  for await (const { kind, name, status, value } of app.timeline(id)) {
    // A step's name says what its result is, as a field's does.
    const text = value === undefined ? '' : showMasked(isSecret(name) ? { [name]: value } : value, true).slice(0, 200);
    if (rows.push({ kind, name, status, text }) > SHOWN) rows.shift();
  }
  if (rows.length === 0) return false;
  const columns: Column<(typeof rows)[number]>[] = [
    ['Kind', ({ kind }) => kind],
    ['Name', ({ name }) => name],
    ['Status', ({ status }) => status],
    ['Value', ({ text }) => text, 'wide mono'],
  ];
  return html`<section class="card"><h2>Steps done: ${number(steps)}</h2>${table(rows, columns, '')}</section>`;
}

async function dependenciesCard(
  app: App,
  { id, dependencies }: OperationRecord,
  status: Status,
): Promise<Html | false> {
  if (dependencies === 0) return false;
  const records = await app.dependencies(id, { limit: SHOWN });
  return html`<section class="card"><h2>Dependencies: ${number(dependencies)}</h2>${table(records, columnsOf(undefined, status), 'They have been pruned or deleted.')}</section>`;
}

function timeline(record: OperationRecord, status: Status): Html {
  // Steps can share a millisecond, so they are listed in their natural order before they are sorted.
  const errors = (latest: boolean): (readonly [string, string, Date])[] =>
    record.errors
      .filter(({ attempt }) => (attempt === record.attempts && record.state === 'failed') === latest)
      .map(({ attempt, at }) => ['failed', `Attempt ${attempt} ended in an error`, at]);
  const steps: (readonly [string, string, Date | null])[] = [
    ['canceled', 'Created', record.createdAt],
    ...errors(false),
    ['scheduled', 'Due', record.shouldRunAt],
    ['queued', 'Queued', record.queuedAt],
    ['running', `Attempt ${record.attempts} started`, record.startedAt],
    ...errors(true),
    [record.state, record.state.replace(/^./, (first) => first.toUpperCase()), record.finishedAt],
  ];
  const taken = steps.filter(([, , at]) => at).sort((a, b) => Number(a[2]) - Number(b[2]));
  return html`<ol class="timeline">${taken.map(([tone, text, at]) => html`<li><span class="key ${tone}">${text}</span><span class="soft">${stamp(at as Date)} · ${ago(at, status)}</span></li>`)}</ol>`;
}

function attemptCard({ errors, logs }: OperationRecord, ordinal: number): Html {
  const own = <Item extends { attempt: number }>(items: readonly Item[]): Item[] =>
    items.filter(({ attempt }) => attempt === ordinal);
  return html`<section class="card"><h2>${ordinal === 0 ? 'Before the first attempt' : `Attempt ${ordinal}`}</h2><div class="inner">
    ${own(errors).map(({ name, message, stack }) => html`<pre class="error">${maskText(stack?.includes(message) ? stack : `${name}: ${message}`)}</pre>`)}
    ${own(logs).map(({ at, level, message, fields }) => html`<div class="line mono ${level}"><span class="soft">${at.toISOString().slice(11, 23)}</span> <b>${level}</b> ${maskText(message)} <span class="soft">${fields !== undefined && showMasked(fields, true)}</span></div>`)}
  </div></section>`;
}

function stamp(date: Date): string {
  return `${date.toISOString().slice(0, 19).replace('T', ' ')} UTC`;
}
