import type { Inspector, Status } from '@operant/core';
import { html } from 'hono/html';
import { count, freshness, number, relative, time } from '../parts/format.ts';
import { operationsLink } from '../parts/links.ts';
import { operationTable } from '../parts/operation-table.ts';
import { card, pageLinks, pageOf, table } from '../parts/table.ts';
import { type Summary, summarize } from '../reads/summary.ts';
import type { Html, Page, View } from '../view.ts';

const LONGEST_SHOWN = 10;

export async function workers(view: View): Promise<Page> {
  const { status, inspector, now } = view;
  const page = pageOf(
    view,
    status.workers.toSorted((a, b) => (a.id < b.id ? -1 : 1)),
  );
  const reading = await view.readSlowly(['runs', page.items.map(({ id }) => id)], async () => {
    const byWorker = new Map<string, Summary[]>();
    for (const worker of page.items) byWorker.set(worker.id, await longestRuns(inspector, worker));
    return byWorker;
  });
  const workerCard = ({
    id,
    host,
    pid,
    queues,
    servesAll,
    running,
    concurrency,
    startedAt,
  }: Status['workers'][number]): Html => {
    const runs = reading.value?.get(id) ?? [];
    const served = servesAll
      ? 'every queue'
      : `${queues.slice(0, 20).join(', ')}${queues.length > 20 ? ` and ${number(queues.length - 20)} more` : ''}`;
    const rest =
      running.length > LONGEST_SHOWN &&
      html`<div class="bar pages"><span class="soft">These have been running for longest.</span><a href="${operationsLink({ state: 'running' })}">All that are running →</a></div>`;
    return card(
      id,
      `${host}, process ${pid}: ${number(running.length)} of ${count(concurrency, 'slot')} in use`,
      html`${operationTable(view, `The runs of ${host} ${pid} ${id}`, runs, running.length > 0 ? 'Its runs are too brief to be caught.' : 'It is idle.')}${rest}`,
      html`<span class="soft">Serves ${served}. Started ${relative(Number(startedAt), now)}.</span>${freshness(reading)}`,
    );
  };
  const operators = table({
    name: 'Operators',
    items: status.operators,
    keyOf: ({ id }) => id,
    ifEmpty: status.hasCrontab
      ? 'None stays running. The passes are made one at a time, as from a crontab.'
      : 'No Operator is running.',
    columns: [
      ['Process', ({ host, pid }) => `${host}, process ${pid}`, 'name'],
      ['Queues work', ({ cron }) => (cron ? html`at <span class="mono">${cron}</span>` : 'whenever it is due'), 'wide'],
      ['Started', ({ startedAt }) => time(startedAt, view), 'number'],
    ],
  });
  const body = html`<div id="workers">${page.items.map(workerCard)}${status.workers.length === 0 && html`<p class="card empty">No worker is running.</p>`}${pageLinks(view, page)}</div>
    ${card('operators', 'Operators', operators, html`<span class="soft">Last pass: ${status.lastPassAt ? relative(Number(status.lastPassAt), now) : 'never'}</span>`)}`;
  return { title: 'Workers', section: 'Workers', body };
}

async function longestRuns(inspector: Inspector, { id, running }: Status['workers'][number]): Promise<Summary[]> {
  const longestOf = <Run extends { startedAt: number | null }>(runs: Run[]): Run[] =>
    runs.sort((a, b) => (a.startedAt ?? 0) - (b.startedAt ?? 0)).slice(0, LONGEST_SHOWN);
  let longest: Summary[] = [];
  for await (const rows of inspector.read(running))
    longest = longestOf([...longest, ...longestOf(rows.filter(({ lease }) => lease === id)).map(summarize)]);
  return longest;
}
