import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import { isIP } from 'node:net';
import { hostname } from 'node:os';
import { parse, serialize } from 'hono/utils/cookie';
import type { DashboardOptions } from './dashboard.ts';

export { createDashboard } from './dashboard.ts';

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

/** The authentication of `operant dashboard`: a random token, which its URL trades for a cookie. */
export function tokenGuard(
  host: string,
  token: string = randomBytes(24).toString('base64url'),
): { token: string; authenticate: DashboardOptions['authenticate'] } {
  const isToken = (given: string | null | undefined): boolean => timingSafeEqual(digest(given ?? ''), digest(token));
  const names = [
    'localhost',
    host.toLowerCase(),
    ...(['0.0.0.0', '::'].includes(host) ? [hostname().toLowerCase()] : []),
  ];
  const authenticate = (request: Request): boolean | Response => {
    const url = new URL(request.url);
    // A page elsewhere can point a name of its own at this address, but cannot be served from a bare address.
    if (!isIP(url.hostname.replace(/^\[|\]$/g, '')) && !names.includes(url.hostname))
      return new Response('This Host is not allowed.', { status: 403 });
    // Cookies are shared among the ports of a host.
    const cookie = `operant_${url.port}`;
    if (request.method === 'GET' && isToken(url.searchParams.get('token'))) {
      url.searchParams.delete('token');
      const headers = {
        location: `/${url.search}`,
        'set-cookie': serialize(cookie, token, { httpOnly: true, sameSite: 'Lax', path: '/' }),
      };
      // Only a browser keeps cookies. Other clients send the token each time.
      if (request.headers.get('accept')?.includes('text/html')) return new Response(null, { status: 303, headers });
    }
    const offered = [
      parse(request.headers.get('cookie') ?? '')[cookie],
      request.headers.get('authorization')?.replace(/^Bearer /i, ''),
      new URL(request.url).searchParams.get('token'),
    ];
    return offered.some(isToken);
  };
  return { token, authenticate };
}
