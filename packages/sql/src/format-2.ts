/**
 * The upgrade from format 2, whose rows and entries stay as they are. A process of format 2 checks the format only when it
 * connects, and would misread the newer journals. So what it writes through is renamed, and a refusal takes the old name.
 */

import { REINDEXING } from '@operant/core';

/** What such a process is told. */
export const REFUSAL = 'NEWER_FORMAT: the store has format 3. Upgrade the operant package';

/** On SQLite: the tables that have had `_3` added to their names, with their columns. */
export const RENAMED_TABLES: Readonly<Record<string, string[]>> = {
  operation_rows: ['id', 'head', 'body'],
  entry_rows: ['kind', 'key', 'token', 'at', 'data'],
};

/** On PostgreSQL, whose writes all go through two functions. A function keeps its privileges when it is renamed. */
export function renameFunctions(schema: string): string {
  const rename = (old: string, next: string): string => `
    DO $$
    DECLARE
      parameters text := pg_get_function_identity_arguments('${schema}.${old}'::regproc);
    BEGIN
      ALTER FUNCTION ${schema}.${old} RENAME TO ${next};
      EXECUTE format('CREATE FUNCTION ${schema}.${old}(%s) RETURNS text LANGUAGE plpgsql AS %L', parameters, 'BEGIN RAISE ''${REFUSAL}''; END');
    END $$;`;
  return rename('apply', 'apply_changes') + rename('take', 'take_due');
}

/** Has core add what format 3 derives from the rows. */
export function noteUpgrade(table: (name: string) => string): string {
  const { kind, key, token, at, data } = REINDEXING;
  return `INSERT INTO ${table('entry_rows')} VALUES ('${kind}', '${key}', '${token}', ${at}, '${JSON.stringify(data)}');`;
}
