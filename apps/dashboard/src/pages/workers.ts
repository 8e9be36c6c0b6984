import { type Inspector, type Row, runOf, type Status } from '@operant/core';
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
    busySlots,
    concurrency,
    startedAt,
  }: Status['workers'][number]): Html => {
    const runs = reading.value?.get(id) ?? [];
    const served = servesAll
      ? 'every queue'
      : `${queues.slice(0, 20).join(', ')}${queues.length > 20 ? ` and ${number(queues.length - 20)} more` : ''}`;
    const rest =
      busySlots > LONGEST_SHOWN &&
      html`<div class="bar pages"><span class="soft">These have been running for longest.</span><a href="${operationsLink({ state: 'running' })}">All that are running →</a></div>`;
    return card(
      id,
      `${host}, process ${pid}: ${number(busySlots)} of ${count(concurrency, 'slot')} in use`,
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

/** A batch is one run, and its first item stands for it. */
async function longestRuns(inspector: Inspector, { id, running }: Status['workers'][number]): Promise<Summary[]> {
  const runs = new Map<string, { first: Row; items: number }>();
  for await (const rows of inspector.read(running))
    for (const row of rows.filter(({ lease }) => lease === id)) {
      const { first = row, items = 0 } = runs.get(runOf(row)) ?? {};
      runs.set(runOf(row), { first: row.position < first.position ? row : first, items: items + 1 });
    }
  return [...runs.values()]
    .sort((a, b) => (a.first.startedAt ?? 0) - (b.first.startedAt ?? 0))
    .slice(0, LONGEST_SHOWN)
    .map(({ first, items }) => ({
      ...summarize(first),
      ...(first.policy.batch && { remark: `A batch of ${count(items, 'item')}.` }),
    }));
}
