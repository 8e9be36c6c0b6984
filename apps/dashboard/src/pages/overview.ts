import { formatDuration } from '@operant/core';
import { html } from 'hono/html';
import { chart } from '../chart.ts';
import type { Html } from '../html.ts';
import { ago, LIFE, link, number, type Page, table, type View } from '../view.ts';

const MINUTE = 60_000;
const MINUTES = 60;
const THROUGHPUT = 'Throughput, by the minute';

export async function overview(view: View): Promise<Page> {
  const { status } = view;
  const [throughput, queues] = await Promise.all([
    view.slowParts.show(THROUGHPUT, () => drawThroughput(view)),
    view.app.queues.list(),
  ]);
  const oldest = Math.max(...queues.map((queue) => queue.oldestDueAge ?? -1));
  const body = html`
    <div class="tiles">${LIFE.map(
      (state) =>
        html`<a class="card" href="${link({ view: 'operations', state })}"><span class="key soft ${state}">${state}</span><b>${number(status.counts[state])}</b></a>`,
    )}</div>
    ${throughput}
    <div class="tiles">
      <div class="card"><span class="soft">Oldest due</span><b>${oldest >= 0 ? formatDuration(oldest) : 'None'}</b></div>
      <div class="card"><span class="soft">Last pass</span><b>${status.lastPassAt ? ago(status.lastPassAt, status) : 'Never'}</b></div>
      <div class="card"><span class="soft">Operators</span><b>${status.operators.length}</b></div>
    </div>
    <section class="card"><h2>Workers</h2>${table(
      status.workers,
      [
        ['Process', ({ host, pid }) => html`${host} <span class="soft">${pid}</span>`],
        ['Queues', (worker) => worker.queues.join(', '), 'wide'],
        ['Running', ({ running, concurrency }) => `${running.length} of ${concurrency}`, 'number'],
        ['Started', (worker) => ago(worker.startedAt, status), 'number'],
      ],
      'No worker is running.',
    )}</section>`;
  return { title: 'Overview', section: 'Overview', body };
}

async function drawThroughput({ app, status }: View): Promise<Html> {
  const start = (Math.floor(Number(status.now) / MINUTE) - MINUTES + 1) * MINUTE;
  const read = (state: 'finished' | 'failed'): Promise<number[]> =>
    app.histogram({ state, from: new Date(start), step: MINUTE, buckets: MINUTES });
  const [finished, failed] = await Promise.all([read('finished'), read('failed')]);
  const edge = (bucket: number, less = 0): string => new Date(start + bucket * MINUTE - less).toISOString();

  return chart({
    title: THROUGHPUT,
    series: [
      { state: 'finished', values: finished },
      { state: 'failed', values: failed },
    ],
    labelOf: (bucket) => `${MINUTES - 1 - bucket} min ago`,
    axis: ['1h ago', '30m ago', 'now'],
    linkOf: (bucket) =>
      link({
        view: 'operations',
        state: failed[bucket] ? 'failed' : 'finished',
        from: edge(bucket),
        to: edge(bucket + 1, 1),
      }),
    ifEmpty: 'Nothing has ended in the last hour.',
  });
}
