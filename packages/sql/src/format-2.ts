/**
 * The upgrade from format 2, whose tables stay as they are. A process of format 2 checks the format only when it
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

/** On PostgreSQL, whose writes all go through two functions. Call it once their successors exist, which get their privileges. */
export function refuseOldFunctions(schema: string): string {
  const refuse = (old: string, next: string): string => `
    DO $$
    DECLARE
      parameters text := pg_get_function_identity_arguments('${schema}.${old}'::regproc);
      grantee oid;
    BEGIN
      FOR grantee IN SELECT (aclexplode(proacl)).grantee FROM pg_proc WHERE oid = '${schema}.${old}'::regproc LOOP
        EXECUTE format('GRANT EXECUTE ON FUNCTION ${schema}.${next} TO %s', CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END);
      END LOOP;
      DROP FUNCTION ${schema}.${old};
      EXECUTE format('CREATE FUNCTION ${schema}.${old}(%s) RETURNS text LANGUAGE plpgsql AS %L', parameters, 'BEGIN RAISE ''${REFUSAL}''; END');
    END $$;`;
  return refuse('apply', 'apply_changes') + refuse('take', 'take_due');
}

/** Has core add what format 3 derives from the rows. */
export function noteUpgrade(table: (name: string) => string): string {
  const { kind, key, token, at, data } = REINDEXING;
  return `INSERT INTO ${table('entry_rows')} VALUES ('${kind}', '${key}', '${token}', ${at}, '${JSON.stringify(data)}');`;
}
