import { checkFormat, OperantError } from '@operant/core';
import type pg from 'pg';
import { MIGRATIONS, upgradeFrom } from '../schema.ts';
import { withClient } from './connection.ts';
import { type Queryable, query } from './query.ts';

const OLDEST_VERSION = 14;

/** A store that is up to date is only read, so an app's user needs no right to create anything. */
export async function migrate(pool: pg.Pool, schema: string): Promise<void> {
  if ((await inspect(pool, schema)).format === MIGRATIONS.length) return;
  await withClient(pool, async (client) => {
    await client.query('BEGIN ISOLATION LEVEL READ COMMITTED');
    await query(client, 'SELECT pg_advisory_xact_lock(hashtext(?))', [schema]);
    const { format, hasSchema } = await inspect(client, schema);
    // IF NOT EXISTS would still ask for the right to create a schema.
    if (!hasSchema) await client.query(`CREATE SCHEMA ${schema}`);
    const naming = {
      table: (name: string) => `${schema}.${name}`,
      index: (name: string) => name,
      key: 'text COLLATE "C"',
      dialect: 'postgres' as const,
    };
    if (format < MIGRATIONS.length) await client.query(upgradeFrom(format, naming));
    await client.query('COMMIT');
  });
}

/** Reads the catalog's tables and not its caches, which lag within a transaction that waited for the lock. */
async function inspect(target: Queryable, schema: string): Promise<{ format: number; hasSchema: boolean }> {
  const [found] = await query<{ version: number; schemas: number; tables: number }>(
    target,
    `SELECT current_setting('server_version_num')::integer / 10000 AS version,
       (SELECT count(*) FROM pg_namespace WHERE nspname = ?) AS schemas,
       (SELECT count(*) FROM pg_tables WHERE schemaname = ? AND tablename = 'format') AS tables`,
    [schema, schema],
  );
  if (!found || found.version < OLDEST_VERSION) {
    throw new OperantError(
      'UNSUPPORTED',
      `The server is PostgreSQL ${found?.version}, but Operant needs ${OLDEST_VERSION} or newer.`,
    );
  }
  const [stored] =
    found.tables > 0 ? await query<{ version: number }>(target, `SELECT version FROM ${schema}.format`) : [];
  checkFormat(stored?.version ?? 0, MIGRATIONS.length);
  return { format: stored?.version ?? 0, hasSchema: found.schemas > 0 };
}
