import { maskText, OperantError, within } from '@operant/core';
import { html } from 'hono/html';
import { statusOf } from './errors.ts';
import { content, PAGE_HEADERS, wholePage } from './layout.ts';
import { classDetails, classes } from './pages/classes.ts';
import { confirmation } from './pages/confirmation.ts';
import { failures } from './pages/failures.ts';
import { graph } from './pages/graph.ts';
import { limitEditor } from './pages/limit-editor.ts';
import { limits } from './pages/limits.ts';
import { operation } from './pages/operation.ts';
import { operations } from './pages/operations.ts';
import { overview } from './pages/overview.ts';
import { queues } from './pages/queues.ts';
import { schedules } from './pages/schedules.ts';
import { upcoming } from './pages/upcoming.ts';
import { workers } from './pages/workers.ts';
import { type Problem, problemOf } from './parts/problem-list.ts';
import { REFRESH_HEADER, REFRESH_MS } from './protocol.ts';
import { isOnEveryPage, readAttention } from './reads/attention.ts';
import type { SharedReads } from './reads/shared-reads.ts';
import type { Context, Page, View } from './view.ts';

const PAGES = new Map<string, (view: View) => Promise<Page>>(
  Object.entries({
    overview,
    classes,
    class: classDetails,
    operations,
    operation,
    graph,
    confirmation,
    failures,
    upcoming,
    queues,
    schedules,
    limits,
    limit: limitEditor,
    workers,
  }),
);

/** How long after its request began a page waits for slow reads. */
const PATIENCE_MS = 100;
/** Shorter than the script waits, so that it can say whether the store or the server is silent. */
const STORE_ANSWER_MS = 3000;

export async function renderPage(
  asked: Context,
  reads: SharedReads,
  readOnly: boolean,
  headers: Headers,
): Promise<Response> {
  const query = asked.local.withInstants(asked.query, Date.now());
  const context = { ...asked, query };
  const refresh = headers.get(REFRESH_HEADER);
  const maxAge = refresh === 'shared' ? REFRESH_MS * 0.95 : 0;
  const deadline = performance.now() + PATIENCE_MS;
  const frame = {
    readOnly,
    zone: context.local.zone,
    problems: [] as Problem[],
    isPartial: false,
    address: `${query}` === `${asked.query}` ? undefined : `?${query}`,
  };
  const read: View['read'] = async <T>(key: unknown, load: () => Promise<T>) =>
    (await reads.get(key, load, maxAge, Infinity)).value as T;
  const readSlowly: View['readSlowly'] = async (key, load) => {
    const reading = await reads.get(key, load, maxAge, deadline);
    frame.isPartial ||= !reading.isWhole;
    return reading;
  };

  const draw = async (): Promise<Page> => {
    const name = context.query.get('view') ?? 'overview';
    const page = PAGES.get(name);
    if (!page) throw new OperantError('NOT_FOUND', 'There is no such page.');
    const status = await read('status', () => context.app.status());
    const view: View = { ...context, readOnly, status, now: Number(status.now), read, readSlowly };
    // The overview lists these among all else that needs attention.
    const [drawn, attention] = await Promise.all([page(view), name === 'overview' ? undefined : readAttention(view)]);
    frame.problems = attention?.value?.filter(isOnEveryPage).map((item) => problemOf(view, item)) ?? [];
    return drawn;
  };
  let page: Page;
  try {
    const drawing = draw();
    if (refresh && !(await within(STORE_ANSWER_MS, drawing)))
      throw new OperantError('UNAVAILABLE', 'The store does not answer.');
    page = await drawing;
  } catch (error) {
    if (!(error instanceof OperantError)) throw error;
    const [status, message] = [statusOf(error), maskText(error.message)];
    // The script keeps what the page shows, and says why that is out of date.
    if (refresh && status === 503)
      return new Response(message, { status, headers: { ...PAGE_HEADERS, 'content-type': 'text/plain' } });
    const body = html`<p class="problem critical">${message}</p><p><a href="?view=operations">Go to the operations</a></p>`;
    page = { title: status === 404 ? 'Not found' : 'That did not work', section: '', body, status };
  }
  const text = String(await (refresh ? content : wholePage)(page, frame));
  return new Response(text, { status: refresh ? 200 : page.status, headers: PAGE_HEADERS });
}
