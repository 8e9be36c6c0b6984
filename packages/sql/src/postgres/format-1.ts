/** The parts of the upgrade from format 1 that are particular to PostgreSQL. */

import type { FormerRows, Logger } from '@operant/core';
import { describeThrown } from '@operant/core';
import type { Session } from '../database.ts';
import { FORMER_COLUMNS, FORMER_TABLE, formerRows, REFUSAL } from '../format-1.ts';

const DEPENDENT_OBJECTS = '2BP01';
const UNDEFINED_TABLE = '42P01';

const ADDED_TABLES = [
  'operation_rows',
  'long_values',
  'pending_index',
  'ended_index',
  'terms',
  'claims',
  'counters',
  'jobs',
];
const ADDED_VIEWS = ['records', ...Object.keys(FORMER_COLUMNS)];

const NUMBERS = /^(priority|attempts|failures|crashes|at|.*_at)$/;

/**
 * A process of format 1 checks the format only when it connects. So the tables that it uses are renamed, and views that
 * refuse every statement take their names.
 */
export function setFormat1Aside(schema: string): string {
  const refuseAll = ([name, columns]: [string, string[]]): string => {
    const typed = columns.map((column) => `NULL::${NUMBERS.test(column) ? 'bigint' : 'text'} AS ${column}`);
    return `
      CREATE VIEW ${schema}.${name} AS SELECT ${typed.join(', ')} FROM ${schema}.newer_format();
      CREATE TRIGGER refuse INSTEAD OF INSERT OR UPDATE OR DELETE ON ${schema}.${name} FOR EACH ROW EXECUTE FUNCTION ${schema}.refuse_write();`;
  };
  return `
    ALTER TABLE ${schema}.operations RENAME TO ${FORMER_TABLE};
    ALTER TABLE ${schema}.entries RENAME TO entry_rows;
    DROP FUNCTION ${schema}.inserted, ${schema}.updated, ${schema}.deleted CASCADE;
    -- An immutable function is called when a query is planned, so even one that would find no row is refused.
    CREATE FUNCTION ${schema}.newer_format() RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RAISE '${REFUSAL}'; END $$;
    CREATE FUNCTION ${schema}.refuse_write() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE '${REFUSAL}'; END $$;
    ${Object.entries(FORMER_COLUMNS).map(refuseAll).join('')}`;
}

/** Gives the new tables the privileges that the old one had, and moves the jobs that were in BullMQ's schema. */
export function carryOverFromFormat1(schema: string): string {
  const bull = `${schema}_bullmq`;
  const added = [...ADDED_TABLES, ...ADDED_VIEWS].map((name) => `${schema}.${name}`);
  return `
    DO $$
    DECLARE
      granted record;
    BEGIN
      FOR granted IN
        SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS grantee
        FROM aclexplode((SELECT coalesce(relacl, acldefault('r', relowner)) FROM pg_class WHERE oid = '${schema}.${FORMER_TABLE}'::regclass))
      LOOP
        EXECUTE format('GRANT %s ON ${added.join(', ')} TO %s', granted.privilege_type, granted.grantee);
      END LOOP;
      IF to_regclass('${bull}.job') IS NOT NULL THEN
        INSERT INTO ${schema}.jobs
        SELECT row_number() OVER (ORDER BY seq), 0, priority, id, queue,
          data::jsonb || jsonb_build_object('id', id, 'name', name, 'queue', queue)
        FROM ${bull}.job WHERE data::jsonb ? 'ids' ON CONFLICT DO NOTHING;
      END IF;
    END $$;`;
}

/** A schema of this name can also be that of another namespace, which has a table named `format`. */
function dropBullSchema(schema: string): string {
  const bull = `${schema}_bullmq`;
  return `
    DO $$ BEGIN
      IF to_regclass('${bull}.job') IS NOT NULL AND to_regclass('${bull}.format') IS NULL THEN
        DROP SCHEMA IF EXISTS ${bull} CASCADE;
      END IF;
    END $$`;
}

/** Resolves to the rows of format 1, if any are still to be copied. */
export async function findFormerRows(
  database: Session & { readonly schema: string },
  logger: Logger,
): Promise<FormerRows | undefined> {
  const { schema } = database;
  const [found] = await database.query<{ count: number }>(
    'SELECT count(*) AS count FROM pg_tables WHERE schemaname = ? AND tablename = ?',
    [schema, FORMER_TABLE],
  );
  if (!found?.count) return undefined;
  const codeOf = (error: unknown): string | undefined => describeThrown((error as Error).cause).code;
  const counting = database.query<{ total: number }>(
    `SELECT coalesce(sum(count), 0)::bigint AS total FROM ${schema}.tallies`,
  );
  // Another process may have just finished.
  const [counted] = await counting.catch((error: unknown) =>
    codeOf(error) === UNDEFINED_TABLE ? [] : Promise.reject(error),
  );
  const drop = async (): Promise<void> => {
    try {
      await database.query(`DROP TABLE IF EXISTS ${schema}.${FORMER_TABLE}, ${schema}.tallies, ${schema}.flows`);
      await database.query(dropBullSchema(schema));
    } catch (error) {
      // The upgrade is complete, and the next process to start tries this again.
      const wayOut =
        codeOf(error) === DEPENDENT_OBJECTS
          ? `A view of yours still reads it. Make that read ${schema}.records.`
          : 'Run operant migrate as its owner.';
      logger.warn(
        {},
        `The old table ${schema}.${FORMER_TABLE} is no longer kept up to date, but could not be dropped. ${wayOut}`,
      );
    }
  };
  return formerRows(database, counted?.total ?? 0, drop);
}
