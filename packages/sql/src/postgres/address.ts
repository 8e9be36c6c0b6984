/** For messages. It holds no credentials. */
export function describePostgres(url: string): string {
  const { hostname, port, pathname, searchParams } = new URL(url);
  return `PostgreSQL at ${hostname || (searchParams.get('host') ?? 'localhost')}:${port || 5432}${pathname}`;
}
