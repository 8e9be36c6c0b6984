import type { IncomingMessage, ServerResponse } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { type App, checkKeys, inspectorOf, OperantError } from '@operant/core';
import { parse } from 'hono/utils/cookie';
import { perform } from './actions/perform.ts';
import { LocalTime } from './local-time.ts';
import { ZONE_COOKIE, ZONE_HEADER } from './protocol.ts';
import { SharedReads } from './reads/shared-reads.ts';
import { renderPage } from './render.ts';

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

/** Pages and actions are chosen by the query alone, and no body is read. So it works under any path, and behind any body parser. */
export function createDashboard(app: App, options: DashboardOptions): Dashboard {
  checkKeys('createDashboard()', options, ['authenticate', 'readOnly']);
  if (typeof options.authenticate !== 'function') {
    throw new OperantError(
      'INVALID_CONFIG',
      'The dashboard shows payloads and cancels work, so it needs an authenticate function.',
    );
  }
  const [inspector, reads, readOnly] = [inspectorOf(app), new SharedReads(), options.readOnly ?? false];
  const fetch = async (request: Request): Promise<Response> => {
    const verdict = await options.authenticate(request);
    if (verdict instanceof Response) return verdict;
    if (verdict !== true)
      return refuse(401, 'Not signed in. Open the URL that the command printed, or sign in to the app.');
    const { method, headers, url } = request;
    const zone = headers.get(ZONE_HEADER) ?? parse(headers.get('cookie') ?? '')[ZONE_COOKIE];
    const context = { app, inspector, query: new URL(url).searchParams, local: LocalTime.in(zone) };
    if (method === 'GET' || method === 'HEAD') return renderPage(context, reads, readOnly, headers);
    if (method !== 'POST') return refuse(405, 'Only GET and POST are served.');
    if (!isSameOrigin(request)) return refuse(403, 'The request came from another origin.');
    if (readOnly) return refuse(403, 'This dashboard is read-only.');
    return perform(context, () => reads.clear());
  };
  return { fetch, handler: getRequestListener(fetch, { overrideGlobalObjects: false }) };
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
