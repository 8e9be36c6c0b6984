import type { SqliteFile } from './file.ts';

/** VACUUM numbers the rows of such a table anew. Operant has none, but an app that shares the file may rely on those numbers. */
const TABLE_WITHOUT_KEY = `
  SELECT name FROM sqlite_schema AS own WHERE type = 'table' AND name NOT GLOB 'operant*' AND name NOT GLOB 'sqlite_*' AND sql NOT LIKE 'CREATE VIRTUAL%'
    AND NOT EXISTS (SELECT 1 FROM pragma_table_info(own.name) WHERE pk) AND NOT EXISTS (SELECT 1 FROM pragma_index_list(own.name))`;

/**
 * Deleted rows stay in the file's free pages, in the gaps of pages that are in use, and in its log. `secure_delete` misses
 * those gaps, so the file is written anew. Resolves to a warning if that would harm the app's own tables.
 */
export async function scrub(file: SqliteFile): Promise<string | undefined> {
  const { connection, path } = file;
  if (connection.memory) return undefined;
  const table = await file.call(() => file.prepare(TABLE_WITHOUT_KEY).pluck().get());
  if (table !== undefined)
    return `The free pages of ${path} still hold what was erased. VACUUM removes it, but would change the rowids of your table ${table}, which has no key. Give it one, or run VACUUM yourself.`;
  await file.call(() => {
    // The copy is as large as the file, and so must not be in memory.
    connection.pragma('temp_store = FILE');
    try {
      connection.exec('VACUUM');
    } finally {
      connection.pragma('temp_store = MEMORY');
    }
  });
  await file.call(() => {
    if (connection.pragma('wal_checkpoint(TRUNCATE)', { simple: true }) === 0) return;
    throw Object.assign(new Error('another connection keeps reading its log'), { code: 'SQLITE_BUSY' });
  });
  return undefined;
}
