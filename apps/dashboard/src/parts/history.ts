/** An operation's errors and log lines. */

import { LIMITS, maskText, type Row } from '@operant/core';
import { html } from 'hono/html';
import { showMasked } from '../masking.ts';
import { shorten } from '../reads/summary.ts';
import type { Html, View } from '../view.ts';
import { count, time } from './format.ts';
import { idFor } from './links.ts';
import { card } from './table.ts';

export function errorsCard(view: View, { errors, errorCount }: Row): Html | false {
  const item = ({ name, message, stack, attempt, at }: Row['errors'][number], index: number): Html =>
    html`<details id="${idFor('error', errorCount - errors.length + index)}"><summary><b>Attempt ${attempt}</b> ${shorten(maskText(message))} ${time(at, view)}</summary><pre>${maskText(stack?.includes(message) ? stack : `${name}: ${message}`)}</pre></details>`;
  const dropped =
    errorCount > errors.length &&
    `${count(errorCount - errors.length, 'earlier error was', 'earlier errors were')} dropped.`;
  return (
    errors.length > 0 &&
    card(
      'errors',
      'Errors',
      html`<div id="errors" class="inner">${errors.map(item)}</div>`,
      html`<span class="soft">${dropped}</span>`,
    )
  );
}

/** The script only ever adds lines, so the one being read stays where it is after the store has dropped it. */
export function logCard({ local }: View, { logs, logCount }: Row): Html | false {
  const item = ({ at, level, message, fields, attempt, line }: Row['logs'][number], index: number): Html =>
    html`<li id="line-${attempt}-${line ?? index + 1}" value="${line ?? index + 1}"><span class="soft">${local.stamp(at, 'millisecond').slice(11)} attempt ${attempt}</span> <b class="level ${level}">${level}</b> ${maskText(message)} ${fields !== undefined && fieldsOf(fields)}</li>`;
  const [first] = logs;
  if (!first) return false;
  const hasDropped = logCount > logs.length || (first.line ?? 1) > 1;
  const note = `The store keeps the newest ${LIMITS.logsKept} lines${hasDropped ? `, and has dropped all before line ${first.line ?? 1} of attempt ${first.attempt}` : ''}.`;
  return card(
    'log',
    'Log',
    html`<p class="inner soft small">${note}</p><ol id="${idFor('log', local.zone)}" class="log mono">${logs.map(item)}</ol>`,
  );
}

/** Fields that do not fit on the line, such as an error with its stack, open below it. */
function fieldsOf(fields: unknown): Html {
  const [brief, whole] = [showMasked(fields, true), showMasked(fields)];
  const isCut = /more (?:character|item)|\[(?:Object|Array)\]/.test(brief);
  return isCut
    ? html`<details><summary class="soft">${brief}</summary><pre>${whole}</pre></details>`
    : html`<span class="soft">${brief}</span>`;
}
