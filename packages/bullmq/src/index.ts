import type { Logger, Transport } from '@operant/core';
import { Connection, prefixOf, type RedisAddress } from '@operant/redis';
import { BullTransport } from './transport.ts';

export async function openBullTransport(
  address: RedisAddress,
  namespace: string,
  lease: number,
  logger: Logger,
): Promise<Transport> {
  const connect = (): Promise<Connection> => Connection.open(address, logger);
  return new BullTransport(await connect(), connect, `${prefixOf(namespace)}bull`, lease);
}
