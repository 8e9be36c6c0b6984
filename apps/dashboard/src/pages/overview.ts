import { HOUR, MINUTE } from '@operant/core';
import { html } from 'hono/html';
import { freshness, number } from '../parts/format.ts';
import { idFor, link, operationsLink } from '../parts/links.ts';
import { problemList } from '../parts/problem-list.ts';
import { lastSpan } from '../parts/range.ts';
import { outcomesChart } from '../parts/stats-charts.ts';
import { card } from '../parts/table.ts';
import { readAttention } from '../reads/attention.ts';
import { readFailures } from '../reads/failure-groups.ts';
import type { Html, Page, View } from '../view.ts';

const TILES = ['running', 'queued', 'scheduled', 'waiting', 'held', 'failed', 'finished', 'canceled'] as const;
const PROBLEMS_SHOWN = 20;

export async function overview(view: View): Promise<Page> {
  const { status, inspector, now } = view;
  const [{ problems, readings }, retrying, stats] = await Promise.all([
    readAttention(view),
    readFailures(view, 'retrying'),
    view.readSlowly('the last hour', () => inspector.statsWithCounts(lastSpan(now, HOUR, MINUTE))),
  ]);
  const tile = (tone: string, href: string, figure: string, label = tone): Html =>
    html`<a id="${idFor('tile', label)}" class="card tile" href="${href}"><span class="key ${tone}">${label}</span><b>${figure}</b></a>`;
  const slots = status.workers.reduce((sum, { concurrency }) => sum + concurrency, 0);
  const busy = status.workers.reduce((sum, { running }) => sum + running.length, 0);
  const more = problems.length - PROBLEMS_SHOWN;
  const isAllWell = problems.length === 0 && readings.every(({ isWhole }) => isWhole);

  const body = html`${card(
    'attention',
    'Needs attention',
    html`<div id="problems" class="inner">${problemList(problems.slice(0, PROBLEMS_SHOWN))}${more > 0 && html`<p>And ${number(more)} more.</p>`}${isAllWell && html`<p id="all-well" class="all-well">Nothing does. No work is failing, paused or held back.</p>`}</div>`,
    freshness(...readings),
  )}
    <div id="tiles" class="tiles">
      ${tile('retrying', operationsLink({ retrying: 'yes' }), `${number(retrying.value?.total ?? 0)}${retrying.isWhole ? '' : '+'}`)}
      ${TILES.map((state) => tile(state, operationsLink({ state }), number(status.counts[state])))}
      ${tile('plain', link({ view: 'workers' }), `${number(busy)} of ${number(slots)}`, 'slots')}
    </div>
    ${outcomesChart(view, 'The last hour', stats.value ?? [], {}, freshness(stats), stats.isWhole)}`;
  return { title: 'Overview', section: 'Overview', body };
}
