import type { Logger, Store, Transport } from '@operant/core';
import type { Address } from './address.ts';

/** Each driver is loaded only when an address names it. */
export async function openStore(address: Address, namespace: string, logger: Logger): Promise<Store> {
  switch (address.kind) {
    case 'redis':
      return (await import('@operant/redis')).RedisStore.open({ address: address.redis, namespace, logger });
    case 'postgres':
      return (await import('@operant/sql/postgres')).openPostgresStore(address.url, namespace);
    case 'sqlite':
      return (await import('@operant/sql/sqlite')).openSqliteStore(address.path, namespace);
  }
}

export async function openTransport(
  address: Address,
  namespace: string,
  lease: number,
  logger: Logger,
): Promise<Transport> {
  switch (address.kind) {
    case 'redis':
      return (await import('@operant/bullmq/redis')).openBullOnRedis(address.redis, namespace, lease, logger);
    case 'postgres':
      return (await import('@operant/bullmq/postgres')).openBullOnPostgres(address.url, namespace, lease);
    case 'sqlite':
      return (await import('@operant/sql/sqlite')).SqliteTransport.open(address.path, namespace, lease);
  }
}
