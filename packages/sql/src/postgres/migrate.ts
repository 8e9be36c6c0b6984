import { checkFormat, describeThrown, FORMAT, fault, OperantError } from '@operant/core';
import type pg from 'pg';
import { noteUpgrade, refuseOldFunctions } from '../format-2.ts';
import type { ViewDialect } from '../records-view.ts';
import { createRecordsView } from '../records-view.ts';
import type { Dialect } from '../schema.ts';
import { createEntriesAndFormat, createTables } from '../schema.ts';
import { INSUFFICIENT_PRIVILEGE, withClient } from './connection.ts';
import { carryOverFromFormat1, setFormat1Aside } from './format-1.ts';
import { createApply } from './functions/apply.ts';
import { createReadRows, position } from './functions/common.ts';
import { createJobs } from './functions/jobs.ts';
import { createTake } from './functions/take.ts';
import type { Queryable } from './query.ts';
import { query } from './query.ts';

const OLDEST_VERSION = 14;
/** SQL_ASCII stores the bytes that it is given. Any other encoding lacks characters that a payload or an error may hold. */
const ENCODINGS = ['UTF8', 'SQL_ASCII'];

/** Creates the tables, or upgrades those of an older format. A store that is up to date is only read, so an app's user needs no right to create anything. */
export async function migrate(pool: pg.Pool, schema: string, label: string): Promise<void> {
  if ((await inspect(pool, schema, label)).format === FORMAT) return;
  await withClient(pool, async (client) => {
    await client.query('BEGIN ISOLATION LEVEL READ COMMITTED');
    await query(client, 'SELECT pg_advisory_xact_lock(hashtext(?))', [schema]);
    const { format, hasSchema } = await inspect(client, schema, label);
    // IF NOT EXISTS would still ask for the right to create a schema.
    if (!hasSchema) await client.query(`CREATE SCHEMA ${schema}`);
    const dialect: Dialect = {
      table: (name) => `${schema}.${name}`,
      index: (name) => name,
      key: 'text COLLATE "C"',
      clustered: '',
    };
    if (format === 0) await client.query(createEntriesAndFormat(dialect) + createLayout(schema, dialect));
    else if (format < FORMAT) {
      const upgrade =
        format === 1
          ? setFormat1Aside(schema) + createLayout(schema, dialect) + carryOverFromFormat1(schema)
          : createApply(schema) +
            createTake(schema) +
            refuseOldFunctions(schema) +
            createRecordsView(viewDialect(dialect)) +
            noteUpgrade(dialect.table);
      await client.query(`${upgrade} UPDATE ${schema}.format SET version = ${FORMAT};`).catch((error: unknown) => {
        if (describeThrown(error).code !== INSUFFICIENT_PRIVILEGE) throw error;
        const wayOut = `Run operant migrate as the owner of the schema ${schema} and its tables.`;
        throw fault('ACCESS_DENIED', `${label} needs an upgrade, which this user may not make`, error, wayOut);
      });
    }
    await client.query('COMMIT');
  });
}

function createLayout(schema: string, dialect: Dialect): string {
  // These tables are small, and each operation leaves dead rows in them. So they are vacuumed by the number of those alone.
  const busy = ['pending_index', 'claims', 'counters', 'jobs'].map(
    (table) =>
      `ALTER TABLE ${schema}.${table} SET (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 2000);`,
  );
  return `
    ${createTables(dialect)}
    ${createJobs(schema)}
    ${busy.join('')}
    -- These lists of ids live for moments, and compressing them would take longer than storing them.
    ALTER TABLE ${schema}.claims ALTER ids SET STORAGE EXTERNAL;
    ALTER TABLE ${schema}.jobs ALTER job SET STORAGE EXTERNAL;
    -- A row's later heads need room in its page. Without that, each update would also write to the index.
    ALTER TABLE ${schema}.operation_rows SET (fillfactor = 40);
    -- A publication FOR ALL TABLES allows no delete or update on a table that has no key and no replica identity.
    ALTER TABLE ${schema}.counters REPLICA IDENTITY FULL;
    ALTER TABLE ${schema}.format REPLICA IDENTITY FULL;
    ${createReadRows(schema)}
    ${createApply(schema)}
    ${createTake(schema)}
    ${createRecordsView(viewDialect(dialect))}`;
}

function viewDialect({ table }: Dialect): ViewDialect {
  return {
    table,
    replaceView: (name) => `CREATE OR REPLACE VIEW ${name}`,
    field: (text, number) => `split_part(${text}, chr(9), ${number})`,
    character: (code) => `chr(${code})`,
    position,
    time: (milliseconds) => `to_timestamp((${milliseconds}) / 1000.0)`,
    // The type is json, since jsonb cannot hold every text.
    json: (text) => `${readable(text)}::json`,
    member: (json, name) => `(${readable(json)}::json ->> '${name}')`,
    list: (rows) => `(SELECT coalesce(json_agg(${readable('data')}::json ORDER BY at), '[]') ${rows})`,
  };
}

/**
 * PostgreSQL cannot give U+0000 or half a surrogate pair as text, so each is shown as U+FFFD. JSON.stringify escapes no whole
 * pair. Escaped backslashes are respelt first, so that none is taken for the start of another escape.
 */
function readable(json: string): string {
  const [backslash, twoBackslashes] = ['chr(92)', 'chr(92) || chr(92)'];
  const respelt = `replace(${json}, ${twoBackslashes}, ${backslash} || 'u005c')`;
  const replaced = `regexp_replace(${respelt}, ${twoBackslashes} || 'u(0000|d[89a-f]..)', ${twoBackslashes} || 'ufffd', 'g')`;
  return `(CASE WHEN strpos(${json}, ${backslash} || 'u') > 0 THEN ${replaced} ELSE ${json} END)`;
}

/** Reads the catalog's tables and not its caches, which lag within a transaction that waited for the lock. */
async function inspect(
  target: Queryable,
  schema: string,
  label: string,
): Promise<{ format: number; hasSchema: boolean }> {
  const [found] = await query<{ version: number; encoding: string; schemas: number; tables: number }>(
    target,
    `SELECT current_setting('server_version_num')::integer / 10000 AS version, current_setting('server_encoding') AS encoding,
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
  if (!ENCODINGS.includes(found.encoding)) {
    const message = `${label} has the encoding ${found.encoding}, which cannot hold every character that a payload or an error may have. Use a database that was created with ENCODING 'UTF8'. pg_dump can move what this one holds.`;
    throw new OperantError('UNSUPPORTED', message);
  }
  const [stored] =
    found.tables > 0 ? await query<{ version: number }>(target, `SELECT version FROM ${schema}.format`) : [];
  checkFormat(stored?.version ?? 0);
  return { format: stored?.version ?? 0, hasSchema: found.schemas > 0 };
}
