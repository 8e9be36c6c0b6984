import { Graph as Layout, layout } from '@dagrejs/dagre';
import { notFound, STATES, totalOf } from '@operant/core';
import { html } from 'hono/html';
import { freshness, number, withLocalTimes } from '../parts/format.ts';
import { idFor, link, operationLink, operationsLink } from '../parts/links.ts';
import { card } from '../parts/table.ts';
import { type Fold, type Graph, loadGraph } from '../reads/graph.ts';
import { SEARCH_FIELD } from '../reads/relations.ts';
import { type Summary, shorten, urgencyOf } from '../reads/summary.ts';
import type { Html, Page, View } from '../view.ts';

const [WIDTH, HEIGHT] = [250, 62];
const MARGIN = 16;
const LETTERS_IN_A_LINE = 30;
const LEGEND = ['scheduled', 'waiting', 'queued', 'running', 'retrying', 'held', 'finished', 'failed', 'canceled'];

export async function graph(view: View): Promise<Page> {
  const id = view.query.get('id') ?? '';
  const reading = await view.readSlowly(['graph', id], loadGraph(view.inspector, id));
  const own = reading.value?.nodes.get(id);
  if (!own && reading.isWhole) throw notFound(id);
  const notes = [
    'A solid arrow leads from a dependency to what waits for it, and a dashed one from a parent to its child.',
    'A box with a count stands for all those of its class, and opens their list.',
    !!reading.value?.unexplored.size && 'The graph goes on beyond those marked “more”. Open one to go on from there.',
  ];
  const body = card(
    'graph',
    html`Around ${operationLink(id)}`,
    html`<div class="inner bar">${LEGEND.map((tone) => html`<span class="key ${tone}">${tone}</span>`)}</div>
      <div id="canvas" class="canvas" tabindex="0" role="group" aria-label="The graph">${reading.value && draw(view, reading.value, id)}</div>
      <p class="inner soft small">${notes.filter(Boolean).join(' ')}</p>`,
    freshness(reading),
  );
  return { title: own ? `The graph of ${own.name}` : 'The graph', section: 'Operations', body };
}

function draw(view: View, { nodes, edges, unexplored }: Graph, centre: string): Html {
  // The library keeps its nodes in a plain object, so users' ids must not be its keys.
  const placed = new Layout().setGraph({ rankdir: 'LR', nodesep: 14, ranksep: 80, marginx: MARGIN, marginy: MARGIN });
  const keys = [...nodes.keys()].sort();
  const lines = [...edges].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, edge]) => edge);
  for (const key of keys) placed.setNode(idFor('node', key), { width: WIDTH, height: HEIGHT });
  for (const { from, to } of lines) placed.setEdge(idFor('node', from), idFor('node', to), {});
  if (keys.length > 0) layout(placed);

  // The layout leads an edge around the boxes of the columns that it skips, and so can lead it outside its own bounds.
  const pointsOf = (from: string, to: string): { x: number; y: number }[] =>
    placed.edge(idFor('node', from), idFor('node', to)).points;
  const arrows = lines.map(({ from, to, isChild }) => {
    const points = pointsOf(from, to);
    return html`<path class="edge ${isChild && 'child'}" marker-end="url(#arrow)" d="M${points.map(({ x, y }) => `${x.toFixed(1)} ${y.toFixed(1)}`).join('L')}"></path>`;
  });
  const boxes = keys.map((key) => {
    const [node, { x, y }] = [nodes.get(key) as Summary | Fold, placed.node(idFor('node', key))];
    const { href, tone, texts } =
      'counts' in node ? describeFold(node) : describeOperation(view, node, unexplored.has(key));
    const text = (line: string, index: number): Html =>
      html`<text class="${index === 0 ? 'first' : 'rest'}" x="12" y="${19 + index * 17}">${shorten(line, LETTERS_IN_A_LINE + (index === 0 ? -3 : 3))}</text>`;
    return html`<a id="${idFor('node', key)}" href="${href}" class="node ${tone} ${key === centre && 'centre'}"><g transform="translate(${x - WIDTH / 2} ${y - HEIGHT / 2})"><title>${texts.join('\n')}</title><rect width="${WIDTH}" height="${HEIGHT}" rx="6"></rect>${texts.slice(0, 3).map(text)}</g></a>`;
  });
  const { width = 0, height: ofBoxes = 0 } = placed.graph();
  const heights = lines.flatMap(({ from, to }) => pointsOf(from, to).map(({ y }) => y));
  const top = Math.min(0, ...heights.map((y) => y - MARGIN));
  const height = Math.max(ofBoxes, ...heights.map((y) => y + MARGIN)) - top;
  return html`<svg id="drawing" width="${width}" height="${height}" viewBox="0 ${top} ${width} ${height}"><marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" markerHeight="6" orient="auto"><path d="M0 0L8 4L0 8z"></path></marker><g>${arrows}</g>${boxes}</svg>`;
}

interface Box {
  readonly href: string;
  readonly tone: string;
  readonly texts: readonly string[];
}

function describeOperation(view: View, { id, name, state, isRetrying, remark, key }: Summary, hasMore: boolean): Box {
  const tone = isRetrying ? 'retrying' : state;
  return {
    href: link({ view: hasMore ? 'graph' : 'operation', id }),
    tone,
    texts: [name, hasMore ? `${tone} · more` : tone, withLocalTimes(remark, view) || key || id],
  };
}

function describeFold({ of, relation, name, counts }: Fold): Box {
  const present = STATES.filter((state) => counts[state] > 0).sort(
    (a, b) => urgencyOf({ state: a }, false) - urgencyOf({ state: b }, false),
  );
  const parts = present.map((state) => `${number(counts[state])} ${state}`);
  const total = totalOf(counts);
  const half = Math.ceil(parts.length / 2);
  return {
    href: operationsLink({ [SEARCH_FIELD[relation]]: of, name }),
    tone: `${present[0]} fold`,
    texts: [`${number(total)} × ${name}`, parts.slice(0, half).join(', '), parts.slice(half).join(', ')].filter(
      Boolean,
    ),
  };
}
