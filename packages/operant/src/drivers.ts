import type { Logger, PinTransaction, Store, Transport } from '@operant/core';
import type { IfVolatile } from '@operant/redis';
import { pinPostgres } from '@operant/sql/postgres/pin';
import { pinSqlite } from '@operant/sql/sqlite/pin';
import type { Address } from './address.ts';

export const PIN_TRANSACTION: Partial<Record<Address['kind'], PinTransaction>> = {
  postgres: pinPostgres,
  sqlite: pinSqlite,
};

/** Each driver is loaded only when an address names it. */
export async function openStore(
  address: Address,
  namespace: string,
  logger: Logger,
  ifVolatile?: IfVolatile,
): Promise<Store> {
  switch (address.kind) {
    case 'redis':
      return (await import('@operant/redis')).openRedisStore({ address: address.redis, namespace, logger, ifVolatile });
    case 'postgres':
      return (await import('@operant/sql/postgres')).openPostgresStore(address.url, namespace, logger);
    case 'sqlite':
      return (await import('@operant/sql/sqlite')).openSqliteStore(address.path, namespace, logger);
  }
}

/** `store` is given if it is at the same address. */
export async function openTransport(
  address: Address,
  namespace: string,
  lease: number,
  logger: Logger,
  store?: Store,
): Promise<Transport> {
  switch (address.kind) {
    case 'redis':
      return (await import('@operant/bullmq')).openBullTransport(address.redis, namespace, lease, logger);
    case 'postgres':
      return (await import('@operant/sql/postgres')).openPostgresTransport(address.url, namespace, lease, store);
    case 'sqlite':
      return (await import('@operant/sql/sqlite')).openSqliteTransport(address.path, namespace, lease);
  }
}
