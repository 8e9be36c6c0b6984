import type { IncomingMessage, ServerResponse } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { type App, checkKeys, maskText, OperantError } from '@operant/core';
import { html } from 'hono/html';
import { perform } from './actions.ts';
import { layout, SECURITY_HEADERS } from './layout.ts';
import { confirmation } from './pages/confirmation.ts';
import { failures } from './pages/failures.ts';
import { limits } from './pages/limits.ts';
import { operation } from './pages/operation.ts';
import { operations } from './pages/operations.ts';
import { overview } from './pages/overview.ts';
import { queues } from './pages/queues.ts';
import { schedules } from './pages/schedules.ts';
import { upcoming } from './pages/upcoming.ts';
import { SlowParts } from './slow-parts.ts';
import type { Page, View } from './view.ts';

export interface DashboardOptions {
  /** Asked for every request. `true` lets it in, a Response is sent as it is, and anything else gives 401. */
  authenticate(request: Request): boolean | Response | Promise<boolean | Response>;
  readOnly?: boolean | undefined;
}

export interface Dashboard {
  /** For a server that speaks Fetch. */
  fetch(request: Request): Promise<Response>;
  /** For `node:http` and Express. */
  handler(request: IncomingMessage, response: ServerResponse): void;
}

const PAGES = new Map<string, (view: View) => Promise<Page>>(
  Object.entries({ overview, upcoming, operations, operation, failures, queues, schedules, limits, confirmation }),
);
const STATUSES: Partial<Record<OperantError['code'], number>> = {
  NOT_FOUND: 404,
  UNAVAILABLE: 503,
  ACCESS_DENIED: 503,
};

/** Pages and actions are chosen by the query alone, and no body is read. So it works under any path, and behind any body parser. */
export function createDashboard(app: App, options: DashboardOptions): Dashboard {
  checkKeys('createDashboard()', options, ['authenticate', 'readOnly']);
  if (typeof options.authenticate !== 'function') {
    throw new OperantError(
      'INVALID_CONFIG',
      'The dashboard shows payloads and cancels work, so it needs an authenticate function.',
    );
  }
  const shared = { app, readOnly: options.readOnly ?? false, slowParts: new SlowParts() };
  const fetch = async (request: Request): Promise<Response> => {
    const verdict = await options.authenticate(request);
    if (verdict instanceof Response) return verdict;
    if (verdict !== true)
      return refuse(401, 'Not signed in. Open the URL that the command printed, or sign in to the app.');
    const changes = request.method !== 'GET' && request.method !== 'HEAD';
    if (changes && request.method !== 'POST') return refuse(405, 'Only GET and POST are served.');
    if (changes && !isSameOrigin(request)) return refuse(403, 'The request came from another origin.');
    if (changes && options.readOnly) return refuse(403, 'This dashboard is read-only.');
    return respond({ ...shared, query: new URL(request.url).searchParams }, changes);
  };
  return { fetch, handler: getRequestListener(fetch, { overrideGlobalObjects: false }) };
}

async function respond(asked: Omit<View, 'status'>, changes: boolean): Promise<Response> {
  const { app, query } = asked;
  let view: View | undefined;
  try {
    if (changes) return new Response(null, { status: 303, headers: { location: await perform(app, query) } });
    view = { ...asked, status: await app.status() };
    const page = PAGES.get(query.get('view') ?? 'overview');
    if (!page) throw new OperantError('NOT_FOUND', 'There is no such page.');
    return await render(200, await page(view), view);
  } catch (error) {
    if (!(error instanceof OperantError)) throw error;
    const status = STATUSES[error.code] ?? 400;
    const body = html`<p class="alert" role="alert">${maskText(error.message)}</p><p><a href="?view=operations">Go to the operations</a></p>`;
    return render(
      status,
      {
        title: status === 404 ? 'Not found' : 'That did not work',
        section: '',
        body,
        live: status === 503 && !changes,
      },
      view,
    );
  }
}

async function render(status: number, page: Page, view: View | undefined): Promise<Response> {
  return new Response(String(await layout(page, view)), { status, headers: SECURITY_HEADERS });
}

function refuse(status: number, message: string): Response {
  return new Response(message, { status });
}

/** Browsers say where a request comes from, which holds behind a proxy too. A client that says nothing is no browser. */
function isSameOrigin({ headers, url }: Request): boolean {
  const [site, origin] = [headers.get('sec-fetch-site'), headers.get('origin')];
  if (site) return site === 'same-origin';
  return origin === null || URL.parse(origin)?.host === new URL(url).host;
}
