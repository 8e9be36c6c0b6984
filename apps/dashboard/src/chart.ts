import type { State } from '@operant/core';
import { html } from 'hono/html';
import type { Html } from './html.ts';
import { number } from './view.ts';

const HEIGHT = 100;

export interface Chart {
  readonly title: string;
  /** Stacked, the first at the bottom. */
  readonly series: readonly { readonly state: State; readonly values: readonly number[] }[];
  readonly labelOf: (bucket: number) => string;
  /** Spread evenly under the chart. */
  readonly axis: readonly string[];
  readonly linkOf: (bucket: number) => string;
  readonly ifEmpty: string;
}

export function chart({ title, series, labelOf, axis, linkOf, ifEmpty }: Chart): Html {
  const totals = (series[0]?.values ?? []).map((_, bucket) =>
    series.reduce((sum, { values }) => sum + (values[bucket] ?? 0), 0),
  );
  const most = Math.max(...totals);
  const bar = (bucket: number): Html => {
    let top = HEIGHT;
    const parts = series.map(({ state, values }) => {
      // Even one among thousands gets a sliver.
      const height = values[bucket] ? Math.max(1.5, ((values[bucket] as number) / most) * (HEIGHT - 4)) : 0;
      top -= height;
      return html`<rect class="${state}" x="${bucket + 0.1}" y="${top}" width="0.8" height="${height}"/>`;
    });
    const tip = `${labelOf(bucket)}: ${series.map(({ state, values }) => `${number(values[bucket] ?? 0)} ${state}`).join(', ')}`;
    return html`<a href="${linkOf(bucket)}" tabindex="-1"><title>${tip}</title><rect class="hit" x="${bucket}" width="1" height="${HEIGHT}"/>${parts}</a>`;
  };
  return html`<figure class="card chart">
    <figcaption><h2>${title}</h2>${series.map(({ state, values }) => html`<span class="key ${state}">${number(values.reduce((a, b) => a + b, 0))} ${state}</span>`)}</figcaption>
    ${
      most === 0
        ? html`<p class="empty">${ifEmpty}</p>`
        : html`<div class="peak">${number(most)}</div>
          <svg viewBox="0 0 ${totals.length} ${HEIGHT}" preserveAspectRatio="none" role="img" aria-label="${title}, at most ${number(most)} in one bar">${totals.map((total, bucket) => total > 0 && bar(bucket))}</svg>
          <div class="axis">${axis.map((label) => html`<span>${label}</span>`)}</div>`
    }
  </figure>`;
}
