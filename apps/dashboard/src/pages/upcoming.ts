import { cronOf, DAY, HOUR, type Inspector, nextTurn } from '@operant/core';
import { html } from 'hono/html';
import { barChart } from '../parts/chart.ts';
import { count, freshness, time } from '../parts/format.ts';
import { during, link, operationsLink } from '../parts/links.ts';
import { operationTable } from '../parts/operation-table.ts';
import { card, table, tabs } from '../parts/table.ts';
import { readStatePage } from '../reads/listing.ts';
import { readSchedules, type ScheduleSummary } from '../reads/schedules.ts';
import { parseSearch } from '../reads/search.ts';
import { shorten } from '../reads/summary.ts';
import type { Html, Page, View } from '../view.ts';

const RANGES = new Map<string, readonly [label: string, step: number, spans: number]>([
  ['1d', ['1 day', HOUR, 25]],
  ['7d', ['7 days', DAY, 8]],
  ['30d', ['30 days', DAY, 31]],
  ['1y', ['1 year', 7 * DAY, 53]],
]);
const NEXT_UP = 10;
const END_OF_TIME = Date.UTC(10_000, 0);

export async function upcoming(view: View): Promise<Page> {
  const { inspector, local, now, query } = view;
  const range = RANGES.has(query.get('range') ?? '') ? (query.get('range') as string) : '1d';
  const [, step, spans] = RANGES.get(range) ?? ['', HOUR, 25];
  const edges = local.edges(now, step, spans);
  const firstOf = (state: 'scheduled' | 'waiting'): ReturnType<typeof readStatePage> =>
    readStatePage(view, {}, parseSearch({}, local, now), { state, cursor: undefined, size: NEXT_UP });
  const [due, schedules, scheduled, waiting] = await Promise.all([
    view.readSlowly(['upcoming', edges], () => countsBetween(inspector, [0, ...edges, END_OF_TIME])),
    readSchedules(view),
    firstOf('scheduled'),
    firstOf('waiting'),
  ]);
  const active = (schedules.value ?? []).filter(({ paused }) => !paused);
  const ticking = await view.readSlowly(['ticks', edges, active.length, schedules.isWhole], () =>
    schedulesTicking(active, edges, now),
  );

  const series = (state: 'scheduled' | 'waiting'): Parameters<typeof barChart>[1]['series'][number] => ({
    label: state,
    tone: state,
    values: due.value?.[state].slice(1, -1) ?? [],
    linkOf: (from, to) => operationsLink({ state, ...during(from, to) }),
  });
  const beyond = (['scheduled', 'waiting'] as const).flatMap((state) => {
    const [earlier, later] = [due.value?.[state][0], due.value?.[state].at(-1)];
    const to = (amount: number, search: object, when: string): Html =>
      html`<a href="${operationsLink({ state, ...search })}">${count(amount, `${state} operation`)} ${when}</a>`;
    return [
      earlier ? to(earlier, { to: new Date((edges[0] ?? 0) - 1).toISOString() }, 'from before this range') : false,
      later ? to(later, { from: new Date(edges.at(-1) ?? 0).toISOString() }, 'after this range') : false,
    ];
  });
  const ranges = [...RANGES].map(([key, [text]]) => ({
    key,
    text,
    href: link({ view: 'upcoming', range: key }),
    isCurrent: key === range,
  }));
  const nextTicks = table({
    name: 'Next ticks',
    items: active.toSorted((a, b) => Number(a.nextAt) - Number(b.nextAt)).slice(0, NEXT_UP),
    keyOf: ({ name, key }) => [name, key],
    ifEmpty: schedules.isWhole ? 'No schedule is running.' : '',
    columns: [
      [
        'Schedule',
        ({ name, key }) =>
          html`<a href="${link({ view: 'schedules', q: `${name} ${shorten(key ?? '', 60)}` })}">${name}</a> <span class="soft">${shorten(key ?? '', 60)}</span>`,
        'name wide',
      ],
      ['Next tick', ({ nextAt }) => time(nextAt, view), 'number'],
    ],
  });
  const body = html`<div id="range" class="card controls">${tabs('Range', ranges)}<div class="bar">${beyond}</div></div>
    ${barChart(view, { title: 'Operations that fall due', edges, series: [series('scheduled'), series('waiting')], aside: freshness(due), ifEmpty: due.isWhole ? 'No stored operation falls due in this range.' : '' })}
    ${barChart(view, { title: 'Schedules that tick', edges, aside: freshness(schedules, ticking), ifEmpty: ticking.isWhole ? 'No schedule ticks in this range.' : '', series: [{ label: 'schedules', tone: 'held', values: ticking.value ?? [], linkOf: (from, to) => link({ view: 'schedules', ticksFrom: from, ticksTo: to }) }] })}
    ${card('next', 'Next up', operationTable(view, 'Next up', scheduled.value?.items ?? [], scheduled.isWhole ? 'No operation is scheduled.' : ''))}
    ${card('waiting', 'Waiting for something else first', operationTable(view, 'Waiting', waiting.value?.items ?? [], waiting.isWhole ? 'No operation is waiting.' : ''), html`<a href="${operationsLink({ state: 'waiting' })}">All that are waiting →</a>`)}
    ${card('ticks', 'Next ticks', nextTicks, html`<a href="${link({ view: 'schedules' })}">All schedules →</a>`)}`;
  return { title: 'Upcoming', section: 'Upcoming', body };
}

async function countsBetween(
  inspector: Inspector,
  edges: readonly number[],
): Promise<Record<'scheduled' | 'waiting', number[]>> {
  const [scheduled, waiting] = await Promise.all([
    inspector.histogram('scheduled', edges),
    inspector.histogram('waiting', edges),
  ]);
  return { scheduled, waiting };
}

/** For each span, how many schedules tick in it at least once. Counting the ticks would take millions of steps for a year. */
async function schedulesTicking(
  schedules: readonly ScheduleSummary[],
  edges: readonly number[],
  now: number,
): Promise<number[]> {
  const byTimes = new Map<string, { schedule: ScheduleSummary; count: number }>();
  for (const schedule of schedules) {
    const key = `${schedule.timezone} ${schedule.cron}`;
    byTimes.set(key, { schedule, count: (byTimes.get(key)?.count ?? 0) + 1 });
  }
  const counts = edges.slice(1).map(() => 0);
  for (const { schedule, count: amount } of byTimes.values()) {
    const next = cronOf(schedule);
    for (const index of counts.keys())
      if (next(Math.max((edges[index] ?? 0) - 1, now)) < (edges[index + 1] ?? 0))
        counts[index] = (counts[index] ?? 0) + amount;
    await nextTurn();
  }
  return counts;
}
