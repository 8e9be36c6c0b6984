import { cronOf, DAY, keyFor } from '@operant/core';
import cronstrue from 'cronstrue';
import { html } from 'hono/html';
import { badge, freshness, number, relative } from '../parts/format.ts';
import { actionButton, textSearch } from '../parts/forms.ts';
import { link, operationLink, operationsLink } from '../parts/links.ts';
import { stateBadge } from '../parts/operation-table.ts';
import { card, pagedTable, pageOf, tabs } from '../parts/table.ts';
import { isFailing, readSchedules, type ScheduleSummary } from '../reads/schedules.ts';
import { type Summary, shorten, summarize } from '../reads/summary.ts';
import type { Html, Page, View } from '../view.ts';

const SHOWN: Readonly<Record<string, (schedule: ScheduleSummary) => boolean>> = {
  all: () => true,
  failing: isFailing,
  paused: ({ paused }) => paused,
};
const TICKS_SHOWN = 3;

export async function schedules(view: View): Promise<Page> {
  const { query, local, now } = view;
  const show = Object.keys(SHOWN).find((key) => key === query.get('show')) ?? 'all';
  const [from, to] = ['ticksFrom', 'ticksTo'].map((name) =>
    Math.min(Math.max(Number(query.get(name)) || 0, 0), now + 2 * 365 * DAY),
  ) as [number, number];
  const [reading, search] = [
    await readSchedules(view),
    textSearch(view, 'Class, key or expression', { view: 'schedules', show }),
  ];
  const ticksInSpan = (own: ScheduleSummary): boolean =>
    !to || (!own.paused && cronOf(own)(Math.max(from - 1, now)) < to);
  const found = (reading.value ?? []).filter((own) => search.has(own.name, own.key, own.cron) && ticksInSpan(own));
  const rank = (own: ScheduleSummary): number => (isFailing(own) ? 0 : own.paused ? 1 : 2);
  const order = (a: string, b: string): number => Number(a > b) - Number(a < b);
  const items = found
    .filter(SHOWN[show] ?? isFailing)
    .sort((a, b) => rank(a) - rank(b) || order(a.name, b.name) || order(a.key ?? '', b.key ?? ''));

  const ids = pageOf(view, items).items.flatMap(({ recentIds }) => recentIds);
  const recent = await view.read(['recent ticks', ids], async () => {
    const byId = new Map<string, Summary>();
    for await (const rows of view.inspector.read(ids)) for (const row of rows) byId.set(row.id, summarize(row));
    return byId;
  });
  const list = pagedTable(view, {
    name: 'Schedules',
    items,
    keyOf: ({ name, key }) => [name, key],
    ifEmpty: reading.value?.length
      ? 'No schedule matches.'
      : reading.isWhole
        ? 'There are no schedules. Give a class a cron, or call app.repeat().'
        : '',
    columns: [
      [
        'Schedule',
        ({ name, key }) =>
          html`<a href="${operationsLink({ name, schedule: keyFor(name, key) })}">${name}</a> <span class="under soft">${shorten(key ?? '', 80)}</span>`,
        'name',
      ],
      [
        'When',
        ({ cron, timezone }) =>
          html`<span>${inWords(cron)}</span> <span class="under soft"><span class="mono">${cron}</span> in ${timezone}</span>`,
        'wide',
      ],
      ['Next ticks', (own) => nextTicks(view, own), 'nowrap'],
      ['Latest outcomes', (own) => outcomes(view, own, recent), 'outcomes'],
      !view.readOnly && ['Actions', controls, 'actions'],
    ],
  });
  const kinds = Object.entries(SHOWN).map(([key, isShown]) => ({
    key,
    text: html`${key} <span class="soft">${number(found.filter(isShown).length)}${reading.isWhole ? '' : '+'}</span>`,
    href: link({ ...Object.fromEntries(query), show: key, page: undefined }),
    isCurrent: key === show,
  }));
  const title = to
    ? `Those that tick from ${local.label(from)} to ${local.label(to)}`
    : 'Failing and paused ones first';
  return {
    title: 'Schedules',
    section: 'Schedules',
    body: card(
      'schedules',
      title,
      html`<div class="controls">${search.form}${tabs('Kinds', kinds)}</div>${list}`,
      freshness(reading),
    ),
  };
}

function inWords(cron: string): string {
  return cronstrue
    .toString(cron, { use24HourTimeFormat: true, throwExceptionOnParseError: false })
    .replace(/^An error occurred.*/s, 'As its expression says');
}

function nextTicks({ local, now }: View, schedule: ScheduleSummary): Html {
  if (schedule.paused) return badge('held', 'paused');
  const ticks = [Number(schedule.nextAt)];
  while (ticks.length < TICKS_SHOWN) ticks.push(cronOf(schedule)(Math.max(ticks.at(-1) ?? 0, now)));
  return html`${ticks.map((tick, index) => html`<span class="under ${index > 0 && 'soft'}">${local.label(tick)} ${index === 0 && html`<span class="soft">${relative(tick, now)}</span>`}</span>`)}`;
}

function outcomes({ now }: View, { recentIds }: ScheduleSummary, recent: ReadonlyMap<string, Summary>): Html {
  const kept = recentIds.flatMap((id) => recent.get(id) ?? []);
  const [latest] = kept;
  if (!latest) return html`<span class="soft">${recentIds.length > 0 ? 'No longer kept' : 'None yet'}</span>`;
  return html`${kept.map((own) => operationLink(own.id, stateBadge(own)))} <span class="under soft">Latest first, ${relative(latest.createdAt, now)}. ${shorten(latest.remark, 80)}</span>`;
}

function controls({ name, key, paused }: ScheduleSummary): Html {
  const target = `${name} ${shorten(key ?? '', 60)}`.trim();
  return html`${actionButton('Run now', { do: 'runSchedule', name, key }, { target })}${actionButton('Pause', { do: 'pauseSchedule', name, key }, { target, isDisabled: paused })}${actionButton('Resume', { do: 'resumeSchedule', name, key }, { target, isDisabled: !paused })}`;
}
