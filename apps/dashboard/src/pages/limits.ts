import { formatDuration, type LimitUsage, maskText } from '@operant/core';
import { html } from 'hono/html';
import { badge, count, freshness, number, relative } from '../parts/format.ts';
import { textSearch } from '../parts/forms.ts';
import { link, operationLink, operationsLink } from '../parts/links.ts';
import { card, pagedTable, tabs } from '../parts/table.ts';
import { describeFullness, describeNumbers, readLimitChanges, readLimits, titleOfLimit } from '../reads/limits.ts';
import { shorten } from '../reads/summary.ts';
import type { Html, Page, View } from '../view.ts';

const SHOWN: Readonly<Record<string, (usage: LimitUsage) => boolean>> = {
  all: () => true,
  'holding back': ({ waiting }) => waiting > 0,
  limits: ({ kind }) => kind === 'limit',
  'ordered groups': ({ kind }) => kind === 'ordered',
  batches: ({ kind }) => kind === 'batch',
};

export async function limits(view: View): Promise<Page> {
  const { query, readOnly } = view;
  const show = Object.keys(SHOWN).find((key) => key === query.get('show')) ?? 'all';
  const [reading, changes, declared] = await Promise.all([
    readLimits(view),
    readLimitChanges(view),
    view.inspector.declaredLimits(),
  ]);
  const search = textSearch(view, 'Limit, group or tenant', { view: 'limits', show });
  const all = reading.value ?? [];
  const groupOf = ({ kind, group, first }: LimitUsage): string | null =>
    kind === 'batch' ? (first?.group ?? group) : group;
  const found = all.filter((usage) => search.has(usage.name, groupOf(usage)));
  const edit = ({ name, group }: Pick<LimitUsage, 'name' | 'group'>): Html =>
    html`<a href="${link({ view: 'limit', name, group })}" aria-label="Edit ${titleOfLimit({ name, group })}">Edit</a>`;

  const inUse = pagedTable(view, {
    name: 'Groups in use',
    items: found.filter(SHOWN[show] ?? Boolean),
    keyOf: ({ key }) => key,
    ifEmpty: all.length > 0 ? 'No group in use matches.' : reading.isWhole ? 'No limit or batch is in use now.' : '',
    columns: [
      ['Name', ({ name, kind }) => html`${name} ${kind !== 'limit' && badge('plain', kind)}`, 'name'],
      ['Group', (usage) => (groupOf(usage) === null ? '–' : `“${shorten(groupOf(usage) ?? '', 60)}”`)],
      [
        'Waiting',
        ({ key, waiting }) =>
          waiting > 0
            ? html`<a href="${operationsLink({ state: 'waiting', limit: key })}"><b>${number(waiting)}</b></a>`
            : '0',
        'number',
      ],
      ['Held back by', (usage) => causeOf(view, usage, all), 'wide'],
      [
        'Active',
        ({ active, limit, kind }) =>
          kind === 'batch' ? '–' : `${number(active)}${limit.concurrency ? ` of ${number(limit.concurrency)}` : ''}`,
        'number',
      ],
      [
        'Rate',
        ({ started, limit: { rate } }) =>
          rate ? `${number(started)} of ${number(rate.max)} in ${formatDuration(rate.per)}` : '–',
        'number',
      ],
      !readOnly && [
        'Numbers',
        (usage) => (usage.kind === 'limit' || usage.kind === 'ordered') && edit(usage),
        'actions',
      ],
    ],
  });
  const kinds = Object.entries(SHOWN).map(([key, isShown]) => ({
    key,
    text: html`${key} <span class="soft">${number(found.filter(isShown).length)}${reading.isWhole ? '' : '+'}</span>`,
    href: link({ view: 'limits', q: query.get('q'), show: key }),
    isCurrent: key === show,
  }));

  const stored = changes.value ?? [];
  const undeclared = stored.filter(({ name, group }) => group !== null || !declared.some((own) => own.name === name));
  const numbers = pagedTable(
    view,
    {
      name: 'Numbers',
      items: [...declared.map(({ name }) => ({ name, group: null })), ...undeclared].filter(({ name, group }) =>
        search.has(name, group),
      ),
      keyOf: ({ name, group }) => [name, group],
      ifEmpty: declared.length > 0 ? 'None matches.' : 'No class has a limit.',
      columns: [
        ['Limit', titleOfLimit, 'name'],
        ['As its class says', ({ name }) => describeNumbers(declared.find((own) => own.name === name)?.numbers ?? {})],
        [
          'Changed to',
          ({ name, group }) =>
            stored.filter((own) => own.name === name && own.group === group).map(describeNumbers)[0] ?? '–',
          'wide',
        ],
        !readOnly && ['Numbers', edit, 'actions'],
      ],
    },
    'numbers',
  );
  const body = html`${card('in use', 'In use now, with the most held back first', html`<div class="controls">${search.form}${tabs('Kinds', kinds)}</div>${inUse}`, freshness(reading))}
    ${card('numbers', 'The numbers of each limit', numbers, freshness(changes))}`;
  return { title: 'Limits, ordered groups and batches', section: 'Limits', body };
}

function causeOf(view: View, usage: LimitUsage, all: readonly LimitUsage[]): Html | string {
  const { now, status } = view;
  const { kind, first, batch, waiting, heldBackBy } = usage;
  const error = first?.error !== undefined && `“${shorten(maskText(first.error), 140)}”.`;
  if (kind === 'ordered' && first?.state === 'failed')
    return html`${badge('failed', 'blocked')} ${operationLink(first.id, 'Its first operation')} has failed: ${error} Retry or cancel that.`;
  if (kind === 'ordered' && first && error)
    return html`${badge('retrying')} ${operationLink(first.id, 'Its first operation')} keeps failing: ${error}${first.state === 'scheduled' && ` Its next try is ${relative(Math.max(first.dueAt, now), now)}.`}`;
  if (waiting === 0) return '–';
  const shared = heldBackBy === undefined ? undefined : all.find(({ key }) => key === heldBackBy);
  if (shared?.kind === 'ordered') return html`The ordered group ${titleOfLimit(shared)}: ${causeOf(view, shared, [])}`;
  if (shared)
    return `The limit ${titleOfLimit(shared)}: ${describeFullness(shared, now) ?? 'it gives each group its turn'}.`;
  if (batch)
    return `The batch has ${number(waiting)} of ${count(batch.size, 'item')}${first ? `, and starts ${relative(Math.max(first.dueAt + batch.wait, now), now)} at the latest` : ''}.`;
  if (kind === 'schedule') return 'An earlier run of its schedule, since they do not overlap.';
  if (kind === 'ordered' && first && usage.full?.by !== 'rate')
    return html`${operationLink(first.id, 'Its first operation')}, which is ${first.state}${first.state === 'scheduled' ? `, and due ${relative(first.dueAt, now)}` : ''}.`;
  const fullness = describeFullness(usage, now);
  if (!fullness) return 'Another limit, or a lack of free slots.';
  const paused = status.queues.find(
    (queue) => queue.paused && status.classes.some((own) => own.queue === queue.name && own.name === usage.name),
  );
  return `${fullness.replace(/^./, (letter) => letter.toUpperCase())}.${paused ? ` The queue ${paused.name} is paused.` : ''}`;
}
