import { formatDuration, type QueueInfo } from '@operant/core';
import { html } from 'hono/html';
import type { Html } from '../html.ts';
import { type Column, link, number, type Page, postButton, table, type View } from '../view.ts';

export async function queues({ app, status, readOnly }: View): Promise<Page> {
  const workersOf = ({ name }: QueueInfo): number =>
    status.workers.filter((worker) => worker.queues.includes(name)).length;
  const condition = (queue: QueueInfo): Html => {
    const [tone, text] = queue.paused
      ? ['held', 'paused']
      : workersOf(queue) > 0
        ? ['finished', 'served']
        : [queue.length > 0 ? 'failed' : 'canceled', 'no worker'];
    return html`<span class="badge ${tone}">${text}</span>`;
  };
  const count = (title: string, of: (queue: QueueInfo) => number): Column<QueueInfo> => [
    title,
    (queue) => number(of(queue)),
    'number',
  ];
  const control: Column<QueueInfo> = [
    '',
    ({ name, paused }) => postButton(paused ? 'Resume' : 'Pause', { do: paused ? 'resume' : 'pause', queue: name }),
    'number',
  ];
  const body = html`<section class="card">${table(
    await app.queues.list(),
    [
      ['Queue', ({ name }) => html`<a href="${link({ view: 'operations', queue: name })}">${name}</a>`],
      ['Condition', condition],
      ...(['scheduled', 'queued', 'running', 'failed'] as const).map((state) =>
        count(
          state.replace(/^./, (first) => first.toUpperCase()),
          (queue) => queue.counts[state],
        ),
      ),
      count('In / min', (queue) => queue.inPerMinute),
      count('Out / min', (queue) => queue.outPerMinute),
      ['Oldest due', ({ oldestDueAge }) => (oldestDueAge === null ? '–' : formatDuration(oldestDueAge)), 'number'],
      count('Workers', workersOf),
      ...(readOnly ? [] : [control]),
    ],
    'There are no queues yet. One appears with its first operation.',
  )}</section>`;
  return { title: 'Queues', section: 'Queues', body };
}
