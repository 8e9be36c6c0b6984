import { DAY, HOUR, MINUTE, SECOND } from '@operant/core';
import { html } from 'hono/html';
import { actionButton, actionForm, field, searchForm } from '../parts/forms.ts';
import { link } from '../parts/links.ts';
import { card } from '../parts/table.ts';
import { describeNumbers, titleOfLimit } from '../reads/limits.ts';
import type { Page, View } from '../view.ts';

const UNITS = [
  ['d', DAY],
  ['h', HOUR],
  ['m', MINUTE],
  ['s', SECOND],
  ['ms', 1],
] as const;

export async function limitEditor({ inspector, query, readOnly, read }: View): Promise<Page> {
  const [name, group] = [query.get('name') ?? '', query.get('group')];
  const [declared, [own, ofAll]] = await Promise.all([
    inspector.declaredLimits().then((all) => all.find((limit) => limit.name === name)),
    read(['limit', name, group], () =>
      Promise.all([inspector.limitChange(name, group), inspector.limitChange(name, null)]),
    ),
  ]);
  const usual = { ...declared?.numbers, ...(group === null ? undefined : ofAll) };
  const form = actionForm(
    { do: 'setLimit', name, group, usualSpan: exactly(usual.rate?.per), storedSpan: exactly(own?.rate?.per) },
    html`${field({ name: 'concurrency', label: 'At once', value: own?.concurrency, example: `${usual.concurrency ?? ''}` })}
      ${field({ name: 'max', label: 'Starts', value: own?.rate?.max, example: `${usual.rate?.max ?? ''}` })}
      ${field({ name: 'per', label: 'In each span of', value: exactly(own?.rate?.per), example: exactly(usual.rate?.per) ?? '1m' })}
      <button class="primary">Save</button>${actionButton('Clear the change', { do: 'setLimit', name, group }, { isDisabled: !own })}`,
  );
  const forOneGroup = declared?.hasGroups && group === null && !readOnly;
  const body = html`${card(
    'numbers',
    `Now: ${describeNumbers({ ...usual, ...own })}`,
    html`<div class="inner"><p>${group === null ? 'Its class says' : 'Other groups have'}: ${describeNumbers(usual)}. An empty field goes back to that. A change outlasts deploys.</p>
      ${readOnly ? html`<p>This dashboard is read-only.</p>` : form}<p><a href="${link({ view: 'limits' })}">Back to the limits</a></p></div>`,
  )}${forOneGroup && card('group', 'For one group only', html`<div class="controls">${searchForm('Group', { view: 'limit', name }, html`${field({ name: 'group', label: 'Group or tenant' })}<button>Edit its numbers</button>`)}</div>`)}`;
  return { title: `The limit ${titleOfLimit({ name, group })}`, section: 'Limits', body };
}

/** `formatDuration` rounds, and saving the form must not change what was not edited. */
function exactly(ms: number | undefined): string | undefined {
  const [unit, size] = UNITS.find(([, own]) => (ms ?? 0) % own === 0) ?? ['ms', 1];
  return ms === undefined ? undefined : `${ms / size}${unit}`;
}
