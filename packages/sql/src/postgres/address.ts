const NO_HOST = 'no-host.invalid';

/** `postgres://user:password@/db?host=/socket/dir` is an address to libpq and pg, although `URL` refuses credentials with no host. */
export function parsePostgresUrl(text: string): { url: URL; href: string } | undefined {
  const url = URL.parse(text.replace(/^([^/]+\/\/[^/?#]*@)(?=[/?]|$)/, `$1${NO_HOST}`));
  if (url?.hostname !== NO_HOST) return url ? { url, href: url.href } : undefined;
  url.pathname ||= '/';
  return { url, href: url.href.replace(`@${NO_HOST}`, '@') };
}

/** For messages. It holds no credentials. */
export function describePostgres(address: string): string {
  const { hostname, port, pathname, searchParams } = parsePostgresUrl(address)?.url ?? new URL(address);
  const host = searchParams.get('host') ?? (hostname === NO_HOST ? '' : hostname.replace(/%2F/gi, '/'));
  return `PostgreSQL at ${host || 'localhost'}:${searchParams.get('port') ?? (port || 5432)}${pathname}`;
}
