import type { Store } from '@operant/core';
import { SqlStore } from '../store.ts';
import { SqliteDatabase } from './database.ts';

export { SqliteTransport } from './transport.ts';

export async function openSqliteStore(path: string, namespace: string): Promise<Store> {
  return new SqlStore(await SqliteDatabase.open(path, namespace));
}
export { tryLock } from './lock.ts';

export function openMemoryStore(now: () => number): Store {
  return new SqlStore(SqliteDatabase.inMemory(now));
}
