import type { Logger, Store, Transport } from '@operant/core';
import { RowStore, reindexRows, upgradeRows } from '@operant/core';
import { SqlStorage } from '../storage.ts';
import { SqlTransport } from '../transport.ts';
import { PostgresDatabase } from './database.ts';
import { findFormerRows } from './format-1.ts';
import { PostgresJobs } from './jobs.ts';

/** The databases of the stores that are open, which a transport on the same database shares. */
const databases = new WeakMap<Store, PostgresDatabase>();

export async function openPostgresStore(url: string, namespace: string, logger: Logger): Promise<Store> {
  const database = await PostgresDatabase.open(url, namespace);
  const storage = new SqlStorage(database);
  const store = new RowStore(storage);
  databases.set(store, database);
  try {
    const former = await findFormerRows(database, logger);
    if (former) await upgradeRows(storage, former, logger);
    await reindexRows(storage, logger);
  } catch (error) {
    await store.close();
    throw error;
  }
  return store;
}

/** `store` is given if it has the same URL. The two then share their connections. */
export async function openPostgresTransport(
  url: string,
  namespace: string,
  lease: number,
  store: Store | undefined,
): Promise<Transport> {
  const shared = store && databases.get(store);
  return new SqlTransport(new PostgresJobs(shared ?? (await PostgresDatabase.open(url, namespace)), lease, !!shared));
}
