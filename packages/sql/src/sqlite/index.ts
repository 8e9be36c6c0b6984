import type { Logger, Store } from '@operant/core';
import { RowStore, reindexRows, upgradeRows } from '@operant/core';
import { identifierOf } from '../identifier.ts';
import { SqlStorage } from '../storage.ts';
import { SqliteDatabase } from './database.ts';
import { SqliteFile } from './file.ts';
import { migrate } from './migrate.ts';

export { openSqliteTransport } from './jobs.ts';
export { tryLock } from './lock.ts';

export async function openSqliteStore(path: string, namespace: string, logger: Logger): Promise<Store> {
  const database = new SqliteDatabase(await SqliteFile.open(path, 'FULL'), identifierOf(namespace));
  const storage = new SqlStorage(database);
  const store = new RowStore(storage);
  try {
    const former = await database.file.call(() => migrate(database));
    if (former) await upgradeRows(storage, former, logger);
    await reindexRows(storage, logger);
  } catch (error) {
    await store.close();
    throw error;
  }
  return store;
}

/** For the test kit, whose clock is the test's. */
export function openMemoryStore(now: () => number): Store {
  const database = new SqliteDatabase(SqliteFile.inMemory(), 'operant', 'test_now()');
  database.file.connection.function('test_now', now);
  migrate(database);
  return new RowStore(new SqlStorage(database));
}
