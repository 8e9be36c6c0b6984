import { type AttentionKind, HOUR, MINUTE } from '@operant/core';
import { html } from 'hono/html';
import { type BulkAction, describeDeed, hasStopped } from '../actions/selection.ts';
import { freshness, number } from '../parts/format.ts';
import { idFor, link, operationsLink } from '../parts/links.ts';
import { type Problem, problemList, problemOf } from '../parts/problem-list.ts';
import { lastSpan } from '../parts/range.ts';
import { outcomesChart } from '../parts/stats-charts.ts';
import { card } from '../parts/table.ts';
import { readAttention } from '../reads/attention.ts';
import { type Failures, readFailures } from '../reads/failure-groups.ts';
import { shorten } from '../reads/summary.ts';
import type { Html, Page, View } from '../view.ts';

const TILES = ['running', 'queued', 'scheduled', 'waiting', 'held', 'failed', 'finished', 'canceled'] as const;
const PROBLEMS_SHOWN = 20;

export async function overview(view: View): Promise<Page> {
  const { status, inspector, now } = view;
  const [attention, retrying, failed, stopped, stats] = await Promise.all([
    readAttention(view),
    readFailures(view, 'retrying'),
    readFailures(view, 'failed'),
    stoppedActions(view),
    view.readSlowly('the last hour', () => inspector.statsWithCounts(lastSpan(now, HOUR, MINUTE))),
  ]);
  const causes: Partial<Record<AttentionKind, Failures>> = { retrying: retrying.value, failed: failed.value };
  const problems = [
    ...stopped,
    ...(attention.value ?? []).map((item) => problemOf(view, item, mostOften(causes[item.kind]))),
  ];
  const retryingItem = attention.value?.find(({ kind }) => kind === 'retrying');
  const tile = (tone: string, href: string, figure: string, label = tone): Html =>
    html`<a id="${idFor('tile', label)}" class="card tile" href="${href}"><span class="key ${tone}">${label}</span><b>${figure}</b></a>`;
  const slots = status.workers.reduce((sum, { concurrency }) => sum + concurrency, 0);
  const busy = status.workers.reduce((sum, { busySlots }) => sum + busySlots, 0);
  const more = problems.length - PROBLEMS_SHOWN;
  const isAllWell = problems.length === 0 && attention.isWhole;

  const body = html`${card(
    'attention',
    'Needs attention',
    html`<div id="problems" class="inner">${problemList(problems.slice(0, PROBLEMS_SHOWN))}${more > 0 && html`<p>And ${number(more)} more.</p>`}${isAllWell && html`<p id="all-well" class="all-well">Nothing does. No work is failing, late, paused or held.</p>`}</div>`,
    freshness(attention),
  )}
    <div id="tiles" class="tiles">
      ${tile('retrying', operationsLink({ retrying: 'yes' }), `${number(retryingItem?.count ?? 0)}${attention.isWhole && !retryingItem?.isLowerBound ? '' : '+'}`)}
      ${TILES.map((state) => tile(state, operationsLink({ state }), number(status.counts[state])))}
      ${tile('plain', link({ view: 'workers' }), `${number(busy)} of ${number(slots)}`, 'slots')}
    </div>
    ${outcomesChart(view, 'The last hour', stats.value ?? [], {}, freshness(stats), stats.isWhole)}`;
  return { title: 'Overview', section: 'Overview', body };
}

function mostOften(failures: Failures | undefined): string {
  const [group] = failures?.groups ?? [];
  return group ? `Most often ${group.name}: “${shorten(group.description, 140)}”.` : '';
}

/** Only the dashboard has bulk actions that are stored, so `app.attention()` does not know of these. */
async function stoppedActions({ inspector, read, now }: View): Promise<Problem[]> {
  return (await read('selections', async () => inspector.selections.all<BulkAction>()))
    .filter(({ data }) => data.phase === 'acting' && hasStopped(data, now))
    .map(({ key, data }) => ({
      id: `stopped ${key}`,
      level: 'critical',
      title: `A bulk action has stopped halfway: ${describeDeed(data)}.`,
      advice: html`<a href="${link({ view: 'confirmation', selection: key })}">Go on with the rest</a>.`,
    }));
}
