import type { Store } from '@operant/core';
import { RowStore, reindexRows, upgradeRows } from '@operant/core';
import { prefixOf } from './address.ts';
import { Connection } from './connection.ts';
import { setFormat1Aside } from './format-1.ts';
import { checkServer } from './server.ts';
import type { RedisStoreOptions } from './storage.ts';
import { RedisStorage } from './storage.ts';

/** Connects, and upgrades a store of an older format. */
export async function openRedisStore(options: RedisStoreOptions): Promise<Store> {
  const connection = await Connection.open(options.address, options.logger);
  const prefix = prefixOf(options.namespace);
  const storage = new RedisStorage(connection, options);
  const store = new RowStore(storage);
  try {
    await checkServer(connection, prefix, options.ifVolatile ?? 'accept', options.logger);
    const former = await setFormat1Aside(connection, prefix);
    if (former) await upgradeRows(storage, former, options.logger);
    await reindexRows(storage, options.logger);
  } catch (error) {
    connection.close();
    throw error;
  }
  return store;
}
