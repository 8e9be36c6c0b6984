/** Charts are drawn on the server, as SVG in which every bar is a link. Widths are percentages, so they need no script. */

import { DAY } from '@operant/core';
import { html } from 'hono/html';
import type { Html, View } from '../view.ts';
import { number } from './format.ts';
import { idFor } from './links.ts';

export interface Series {
  readonly label: string;
  /** A class of the styles that gives its colour. */
  readonly tone: string;
  readonly values: readonly (number | null)[];
  /** Where the operations behind a value are listed. */
  linkOf(from: number, to: number, value: number): string;
}

export interface Chart {
  readonly title: string;
  /** The start of each span, and the end of the last. */
  readonly edges: readonly number[];
  readonly series: readonly Series[];
  readonly ifEmpty: string;
  readonly aside?: unknown;
  /** Default: as a count. */
  format?(value: number): string;
}

const HEIGHT = 140;
/** So that the smallest value can still be seen and clicked. */
const LEAST_HEIGHT = 4;

const percent = (share: number): string => `${(share * 100).toFixed(2)}%`;

/** The series are stacked. */
export function barChart(view: View, chart: Chart): Html {
  const { edges, series, format = number } = chart;
  const spans = edges.length - 1;
  const totals = edges.slice(1).map((_, index) => series.reduce((sum, { values }) => sum + (values[index] ?? 0), 0));
  const most = Math.max(0, ...totals);
  const scale = HEIGHT / most;
  const bars = totals.flatMap((_, index) => {
    let top = HEIGHT;
    return series.flatMap((own) => {
      const value = own.values[index];
      if (!value) return [];
      const height = Math.max(value * scale, LEAST_HEIGHT);
      top -= height;
      const shape = html`<rect x="${percent((index + 0.08) / spans)}" width="${percent(0.84 / spans)}" y="${top.toFixed(1)}" height="${height.toFixed(1)}"></rect>`;
      return mark(view, chart, own, index, `${format(value)} ${own.label}`, shape);
    });
  });
  return figure(view, chart, most, bars);
}

/** Each span has one link, which is that of the first series. */
export function lineChart(view: View, chart: Chart): Html {
  const { edges, series, format = number } = chart;
  const most = Math.max(0, ...series.flatMap(({ values }) => values.map((value) => value ?? 0)));
  const x = (index: number): string => percent((index + 0.5) / (edges.length - 1));
  const y = (value: number): string => (HEIGHT - (value / (most || 1)) * HEIGHT).toFixed(1);
  const lines = series.map(({ tone, values }) => {
    const piece = (value: number | null, index: number): Html | false => {
      const before = values[index - 1] ?? null;
      const line =
        value !== null &&
        before !== null &&
        html`<line x1="${x(index - 1)}" y1="${y(before)}" x2="${x(index)}" y2="${y(value)}"></line>`;
      return value !== null && html`${line}<circle cx="${x(index)}" cy="${y(value)}" r="2"></circle>`;
    };
    return html`<g class="line ${tone}">${values.map(piece)}</g>`;
  });
  const [first] = series;
  const columns = (first?.values ?? []).flatMap((value, index) => {
    if (!first || value === null) return [];
    const text = series.map(({ label, values }) => `${label} ${format(values[index] ?? 0)}`).join(', ');
    const shape = html`<rect class="column" x="${percent(index / (edges.length - 1))}" width="${percent(1 / (edges.length - 1))}" y="0" height="${HEIGHT}"></rect>`;
    return mark(view, chart, first, index, text, shape);
  });
  return figure(view, chart, most, columns.length > 0 ? [...lines, ...columns] : []);
}

/** A row of small bars, for beside a figure that says the same in words. */
export function sparkline(values: readonly number[], marked: readonly number[]): Html {
  const most = Math.max(1, ...values, ...marked);
  const path = (own: readonly number[]): string =>
    own
      .map((value, index) => (value > 0 ? `M${index + 0.5} 20v-${Math.max((value / most) * 20, 1).toFixed(1)}` : ''))
      .join('');
  return html`<svg class="spark" viewBox="0 0 ${values.length || 1} 20" preserveAspectRatio="none" aria-hidden="true"><path class="finished" d="${path(values)}"></path><path class="failed" d="${path(marked)}"></path></svg>`;
}

function mark(
  { local }: View,
  { title, edges }: Chart,
  series: Series,
  index: number,
  text: string,
  shape: Html,
): Html {
  const [from = 0, to = 0] = edges.slice(index);
  const label = `${text}, from ${local.label(from)} to ${local.label(to)}`;
  return html`<a id="${idFor(title, series.label, from)}" class="${series.tone}" href="${series.linkOf(from, to, series.values[index] ?? 0)}" aria-label="${label}">${shape}</a>`;
}

function figure(
  { local }: View,
  { title, edges, series, ifEmpty, aside, format = number }: Chart,
  most: number,
  marks: Html[],
): Html {
  const id = idFor('chart', title);
  const isShort = (edges.at(-1) ?? 0) - (edges[0] ?? 0) < DAY / 2;
  const axis = [0, Math.floor((edges.length - 1) / 2), edges.length - 1].map((index) => {
    const at = edges[index] ?? 0;
    return html`<span>${isShort ? local.stamp(at, 'minute').slice(11) : local.label(at)}</span>`;
  });
  const plot = html`<a class="skip" href="#${id}-end">Skip the chart</a>
    <div class="soft small">${format(most)}</div>
    <svg id="${id}-plot" class="plot" width="100%" height="${HEIGHT}" role="group" aria-label="${title}">${marks}</svg>
    <div class="axis soft small">${axis}</div>
    <p id="${id}-end" class="readout small" tabindex="-1" data-owner="script"></p>`;
  return html`<section id="${id}" class="card chart"><div class="head"><h2>${title}</h2>${aside}
    <span class="legend">${series.map(({ label, tone }) => html`<span class="key ${tone}">${label}</span>`)}</span></div>
    <div class="inner">${marks.length > 0 ? plot : html`<p class="empty">${ifEmpty}</p>`}</div></section>`;
}
