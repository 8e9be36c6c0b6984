import type { QueueInfo } from '@operant/core';
import { html } from 'hono/html';
import { badge, duration, freshness, number } from '../parts/format.ts';
import { actionButton, textSearch } from '../parts/forms.ts';
import { operationsLink } from '../parts/links.ts';
import { type Column, card, pagedTable } from '../parts/table.ts';
import { isServed } from '../reads/attention.ts';
import type { Html, Page, View } from '../view.ts';

export async function queues(view: View): Promise<Page> {
  const { status, readOnly } = view;
  const [reading, search] = [
    await view.readSlowly('queues', () => view.app.queues.list()),
    textSearch(view, 'Queue', { view: 'queues' }),
  ];
  const condition = ({ name, paused, length }: QueueInfo): Html => {
    if (paused) return badge('held', 'paused');
    return isServed(status, name)
      ? badge('finished', 'served')
      : badge(length > 0 ? 'failed' : 'canceled', 'no worker');
  };
  const stateColumn = (title: string, state: keyof QueueInfo['counts']): Column<QueueInfo> => [
    title,
    ({ name, counts }) => html`<a href="${operationsLink({ queue: name, state })}">${number(counts[state])}</a>`,
    'number',
  ];
  const controls = ({ name: queue, paused }: QueueInfo): Html =>
    html`${actionButton('Pause', { do: 'pauseQueue', queue }, { target: queue, isDisabled: paused })}${actionButton('Resume', { do: 'resumeQueue', queue }, { target: queue, isDisabled: !paused })}`;
  const list = pagedTable(view, {
    name: 'Queues',
    items: (reading.value ?? []).filter(({ name }) => search.has(name)),
    keyOf: ({ name }) => name,
    ifEmpty: reading.value?.length
      ? 'No queue matches.'
      : reading.isWhole
        ? 'There are no queues yet. One appears with its first operation.'
        : '',
    columns: [
      [
        'Queue',
        (queue) => html`<a href="${operationsLink({ queue: queue.name })}">${queue.name}</a> ${condition(queue)}`,
        'name wide',
      ],
      [
        'Pending',
        ({ name, length }) =>
          html`<a href="${operationsLink({ queue: name, pending: 'yes' })}"><b>${number(length)}</b></a>`,
        'number',
      ],
      stateColumn('Scheduled', 'scheduled'),
      stateColumn('Waiting', 'waiting'),
      stateColumn('Queued', 'queued'),
      stateColumn('Held', 'held'),
      stateColumn('Running', 'running'),
      stateColumn('Failed', 'failed'),
      [
        'In · out a minute',
        ({ inPerMinute, outPerMinute }) => `${number(inPerMinute)} · ${number(outPerMinute)}`,
        'number',
      ],
      ['Oldest due', ({ oldestDueAge }) => duration(oldestDueAge), 'number'],
      !readOnly && ['Actions', controls, 'actions'],
    ],
  });
  const body = card(
    'queues',
    'Pending is all that has not started',
    html`<div class="controls">${search.form}</div>${list}`,
    freshness(reading),
  );
  return { title: 'Queues', section: 'Queues', body };
}
