import { type ClassStats, type Counts, type Figures, MINUTE, STATES } from '@operant/core';
import { html } from 'hono/html';
import { sparkline } from '../parts/chart.ts';
import { badge, duration, freshness, number, share } from '../parts/format.ts';
import { textSearch } from '../parts/forms.ts';
import { during, idFor, link, operationsLink } from '../parts/links.ts';
import { pastRangeOf } from '../parts/range.ts';
import { atLeast, outcomesChart, timesChart } from '../parts/stats-charts.ts';
import { card, pagedTable, tabs } from '../parts/table.ts';
import { pendingIn, readAttention } from '../reads/attention.ts';
import { storedCounts } from '../reads/listing.ts';
import type { Search } from '../reads/search.ts';
import type { Html, Page, View } from '../view.ts';

interface ClassRow {
  readonly name: string;
  readonly stats: ClassStats | undefined;
  readonly counts: Counts;
}

const errorShare = (stats: Figures | undefined): number => (stats?.attempts ? stats.errors / stats.attempts : 0);

/** Each gives what is sorted by, highest first. */
const ORDERS = new Map<string, readonly [label: string, rank: (row: ClassRow) => number]>([
  ['errors', ['Error share', ({ stats }) => errorShare(stats) + Math.min(stats?.attempts ?? 0, 1) / 1e9]],
  ['rate', ['Rate', ({ stats }) => (stats?.finished ?? 0) + (stats?.failed ?? 0)]],
  ['run', ['Run time', ({ stats }) => stats?.run.p95 ?? -1]],
  ['wait', ['Wait', ({ stats }) => stats?.wait.p95 ?? -1]],
  ['name', ['Name', () => 0]],
]);

export async function classes(view: View): Promise<Page> {
  const { inspector, query } = view;
  const sort = ORDERS.has(query.get('sort') ?? '') ? query.get('sort') : 'errors';
  const kept = { view: 'classes', sort, q: query.get('q') };
  const range = pastRangeOf(view, kept);
  const [stats, known, attention] = await Promise.all([
    view.readSlowly(['classes', range.parameters, view.local.zone], () => inspector.statsWithCounts(range.options)),
    inspector.classes(),
    readAttention(view),
  ]);
  const search = textSearch(view, 'Class', { ...kept, ...range.parameters, q: undefined });
  const byName = new Map(stats.value?.map((own) => [own.name, own]));
  const rank = ORDERS.get(sort ?? '')?.[1] ?? (() => 0);
  const rows = [
    ...new Set([...known.map(({ name }) => name), ...byName.keys(), ...view.status.classes.map(({ name }) => name)]),
  ]
    .filter((name) => search.has(name))
    .map((name): ClassRow => ({ name, stats: byName.get(name), counts: storedCounts(view, { name }) }))
    .sort((a, b) => rank(b) - rank(a) || a.name.localeCompare(b.name));

  const nameOf = ({ name }: ClassRow): Html =>
    html`<a href="${link({ view: 'class', name, ...range.parameters })}">${name}</a> ${attention.value?.some(({ kind, subject }) => kind === 'slow-class' && subject === name) && badge('retrying', 'got slow')}`;
  const figure = (pick: (links: FigureLinks) => unknown) => (row: ClassRow) =>
    row.stats ? pick(figureLinks(view, row.stats)) : '–';
  const orders = [...ORDERS].map(([key, [text]]) => ({
    key,
    text,
    href: link({ ...kept, ...range.parameters, sort: key }),
    isCurrent: key === sort,
  }));
  const list = pagedTable(view, {
    name: 'Classes',
    items: range.isValid ? rows : [],
    keyOf: ({ name }) => name,
    ifEmpty: range.isValid ? 'No class matches.' : 'Correct the range above.',
    columns: [
      ['Class', nameOf, 'name wide'],
      [
        'Over time',
        ({ stats: own }) =>
          sparkline(
            own?.series?.map(({ finished, errors }) => finished + errors) ?? [],
            own?.series?.map(({ errors }) => errors) ?? [],
          ),
      ],
      ['A minute', figure(({ rate }) => rate), 'number'],
      ['Finished', figure(({ finished }) => finished), 'number'],
      ['Failed', figure(({ failed }) => failed), 'number'],
      ['Error share', figure(({ errors }) => errors), 'number'],
      ['Run p50 · p95 · p99', figure(({ run }) => run), 'number'],
      ['Wait p50 · p95 · p99', figure(({ wait }) => wait), 'number'],
      [
        'Pending now',
        (row) => html`<a href="${operationsLink({ name: row.name, pending: 'yes' })}">${number(pendingIn(row))}</a>`,
        'number',
      ],
    ],
  });
  const body = html`<div id="range" class="card controls">${range.picker}</div>
    ${card('classes', describeRange(view, stats.value?.[0]), html`<div class="controls">${search.form}<span class="soft">Sort by</span>${tabs('Order', orders)}</div>${list}`, freshness(stats))}${NOTE}`;
  return { title: 'Classes', section: 'Classes', body, status: range.isValid ? 200 : 400 };
}

export async function classDetails(view: View): Promise<Page> {
  const name = view.query.get('name') ?? '';
  const range = pastRangeOf(view, { view: 'class', name });
  const reading = await view.readSlowly(['class', name, range.parameters, view.local.zone], () =>
    view.app.stats({ ...range.options, name }),
  );
  const stats = range.isValid ? reading.value?.[0] : undefined;
  const counts = storedCounts(view, { name });
  const states = STATES.map(
    (state) =>
      html`<a id="${idFor('state', state)}" class="key ${state}" href="${operationsLink({ name, state })}">${number(counts[state])} ${state}</a>`,
  );
  const details = (own: ClassStats): Html => {
    const { rate, finished, failed, errors, run, wait } = figureLinks(view, own);
    const facts = {
      'A minute': rate,
      Finished: finished,
      Failed: failed,
      'Error share': errors,
      'Run p50 · p95 · p99': run,
      'Wait p50 · p95 · p99': wait,
    };
    return html`${card('figures', describeRange(view, own), html`<dl class="inner figures">${Object.entries(facts).map(([title, fact]) => html`<div><dt>${title}</dt><dd>${fact}</dd></div>`)}</dl>`, freshness(reading))}
      ${outcomesChart(view, 'Outcomes', [own], { name }, undefined, true)}
      <div id="times" class="halves">${timesChart(view, 'Run time', own, 'run', { name })}${timesChart(view, 'Wait from due to started', own, 'wait', { name })}</div>`;
  };
  const nothing = range.isValid
    ? reading.isWhole && 'Nothing of this class has run in this time.'
    : 'Correct the range above.';
  const body = html`<div id="range" class="card controls">${range.picker}</div>
    ${card('now', 'In the store now', html`<div class="inner bar">${states}<a id="retrying" class="key retrying" href="${operationsLink({ name, retrying: 'yes' })}">those that are retrying</a></div>`)}
    ${stats ? details(stats) : html`<p class="card empty">${nothing}${freshness(reading)}</p>`}${NOTE}`;
  return { title: name, section: 'Classes', body, status: range.isValid ? 200 : 400 };
}

const NOTE = html`<p id="note" class="soft small">The error share is of attempts. Figures also count what has been pruned or retried since, so a link may list fewer.</p>`;

type FigureLinks = Record<'rate' | 'finished' | 'failed' | 'errors' | 'run' | 'wait', Html>;

function figureLinks({ now }: View, stats: ClassStats): FigureLinks {
  const [from, to] = [Number(stats.from), Number(stats.to)];
  const listing = (search: Search, text: string): Html =>
    html`<a href="${operationsLink({ name: stats.name, ...during(from, to), ...search })}">${text}</a>`;
  const times = (of: 'run' | 'wait'): Html =>
    html`${Object.values(stats[of]).map((ms: number | null, index) => html`${index > 0 && ' · '}${ms === null ? '–' : listing(atLeast(of, ms), duration(ms))}`)}`;
  const perMinute = (stats.finished + stats.failed) / (Math.max(Math.min(to, now) - from, 1000) / MINUTE);
  return {
    rate: listing({}, number(perMinute < 10 ? Number(perMinute.toPrecision(2)) : Math.round(perMinute))),
    finished: listing({ state: 'finished' }, number(stats.finished)),
    failed: listing({ state: 'failed' }, number(stats.failed)),
    errors: html`<span class="${errorShare(stats) >= 0.05 && 'alarming'}">${listing({ threw: 'yes' }, share(stats.errors, stats.attempts))}</span>`,
    run: times('run'),
    wait: times('wait'),
  };
}

function describeRange({ local, now }: View, stats: ClassStats | undefined): string {
  if (!stats) return 'No figures for this range';
  return `From ${local.label(Number(stats.from))} to ${Number(stats.to) >= now - MINUTE / 6 ? 'now' : local.label(Number(stats.to))}`;
}
