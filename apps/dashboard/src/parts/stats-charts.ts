import { type ClassStats, formatDuration, type StatsPoint } from '@operant/core';
import type { Search } from '../reads/search.ts';
import type { Html, View } from '../view.ts';
import { barChart, lineChart, type Series } from './chart.ts';
import { during, operationsLink } from './links.ts';

/** A percentile is right to about 2%, and the link must list the operation that it stands for. */
const MARGIN = 0.97;

/** The condition for the operations whose time is at or above a percentile. */
export function atLeast(of: 'run' | 'wait', ms: number): Search {
  return { [of === 'run' ? 'ranOver' : 'waitedOver']: `${Math.floor(ms * MARGIN)}` };
}

function edgesOf([first]: readonly ClassStats[]): number[] {
  const starts = first?.series?.map(({ at }) => Number(at)) ?? [0];
  return [...starts, (starts.at(-1) ?? 0) + (first?.step ?? 0)];
}

/** The sum over the classes. `scope` is what its links have in common. */
export function outcomesChart(
  view: View,
  title: string,
  all: readonly ClassStats[],
  scope: Search,
  aside: unknown,
  isWhole: boolean,
): Html {
  const edges = edgesOf(all);
  const series = (label: string, tone: string, of: (point: StatsPoint) => number, search: Search): Series => ({
    label,
    tone,
    values: edges
      .slice(1)
      .map((_, index) => all.reduce((sum, own) => sum + (own.series?.[index] ? of(own.series[index]) : 0), 0)),
    linkOf: (from, to) => operationsLink({ ...scope, ...search, ...during(from, to) }),
  });
  return barChart(view, {
    title,
    edges,
    aside,
    series: [
      series('finished', 'finished', ({ finished }) => finished, { state: 'finished' }),
      series('attempts threw', 'retrying', ({ errors }) => errors, { threw: 'yes' }),
      series('failed for good', 'failed', ({ failed }) => failed, { state: 'failed' }),
    ],
    ifEmpty: isWhole ? 'Nothing has ended in this time.' : '',
  });
}

export function timesChart(view: View, title: string, stats: ClassStats, of: 'run' | 'wait', scope: Search): Html {
  const series = (percentile: 'p50' | 'p95' | 'p99'): Series => ({
    label: percentile,
    tone: percentile,
    values: stats.series?.map((point) => point[of][percentile]) ?? [],
    linkOf: (from, to, ms) => operationsLink({ ...scope, ...during(from, to), ...atLeast(of, ms) }),
  });
  return lineChart(view, {
    title,
    edges: edgesOf([stats]),
    series: [series('p50'), series('p95'), series('p99')],
    format: formatDuration,
    ifEmpty: 'No attempt has ended in this time.',
  });
}
