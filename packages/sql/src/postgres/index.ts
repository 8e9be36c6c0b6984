import type { Store } from '@operant/core';
import { SqlStore } from '../store.ts';
import { PostgresDatabase } from './database.ts';

export { identifierOf } from '../schema.ts';
export { PostgresServer, withClient } from './connection.ts';
export { diagnosePostgres } from './diagnose.ts';

export async function openPostgresStore(url: string, namespace: string): Promise<Store> {
  return new SqlStore(await PostgresDatabase.open(url, namespace));
}
