import type { FormerRows } from '@operant/core';
import { checkFormat, FORMAT } from '@operant/core';
import { FORMER_COLUMNS, FORMER_TABLE, formerRows, REFUSAL } from '../format-1.ts';
import { noteUpgrade, REFUSAL as REFUSAL_OF_FORMAT_2, RENAMED_TABLES } from '../format-2.ts';
import type { ViewDialect } from '../records-view.ts';
import { createRecordsView } from '../records-view.ts';
import type { Dialect } from '../schema.ts';
import { createEntriesAndFormat, createTables } from '../schema.ts';
import { position } from './apply.ts';
import type { SqliteDatabase } from './database.ts';

/** Creates the tables, or upgrades those of an older format. Returns the rows of format 1, if any are still to be copied. */
export function migrate(database: SqliteDatabase): FormerRows | undefined {
  const { file, table } = database;
  const exists = (name: string): boolean =>
    !!file.prepare('SELECT 1 FROM sqlite_schema WHERE name = ?').get(table(name));
  const readFormat = (): number => {
    const format = exists('format')
      ? (file
          .prepare(`SELECT version FROM ${table('format')}`)
          .pluck()
          .get() as number)
      : 0;
    checkFormat(format);
    return format;
  };
  const bringUpToDate = (): void => {
    const format = readFormat();
    if (format === FORMAT) return;
    if (format === 2)
      return void file.connection.exec(
        renameTables(database) + createRecordsView(viewDialect(table)) + noteUpgrade(table),
      );
    const dialect: Dialect = { table, index: table, key: 'text', clustered: 'WITHOUT ROWID' };
    file.connection.exec(`
      ${format === 0 ? createEntriesAndFormat(dialect) : setFormat1Aside(table)}
      ${createTables(dialect)}
      CREATE UNIQUE INDEX ${table('counted')} ON ${table('counters')} (period, queue, name);
      ${createRecordsView(viewDialect(table))}`);
  };
  if (readFormat() < FORMAT) file.transaction(bringUpToDate);
  if (!exists(FORMER_TABLE)) return undefined;
  const total = file
    .prepare(`SELECT count(*) FROM ${table(FORMER_TABLE)}`)
    .pluck()
    .get() as number;
  return formerRows(
    database,
    total,
    async () => void (await database.query(`DROP TABLE IF EXISTS ${table(FORMER_TABLE)}`)),
  );
}

/** A view that refuses every statement. It takes the name of a table that a running process of an older format would write to. */
function refusingView(name: string, columns: readonly string[], refusal: string): string {
  // Only a trigger can raise an error of its own. A path that is not valid puts the text into the error of a read.
  return `
    CREATE VIEW ${name} AS SELECT ${columns.map((column) => `refusal || '${column}' AS "${column}"`).join(', ')}
      FROM (SELECT json_extract('{}', '${refusal}') AS refusal) WHERE refusal;
    ${['INSERT', 'UPDATE', 'DELETE'].map((verb) => `CREATE TRIGGER ${name}_${verb} INSTEAD OF ${verb} ON ${name} BEGIN SELECT RAISE(ABORT, '${refusal}'); END;`).join('')}`;
}

/** From format 2. SQLite has the view `records`, and any of the user's, follow the new names. */
function renameTables({ prefix, table }: SqliteDatabase): string {
  const rename = ([name, columns]: [string, string[]]): string => `
    ALTER TABLE ${prefix}_${name} RENAME TO ${table(name)};
    ${refusingView(`${prefix}_${name}`, columns, REFUSAL_OF_FORMAT_2)}`;
  return `${Object.entries(RENAMED_TABLES).map(rename).join('')} UPDATE ${table('format')} SET version = ${FORMAT};`;
}

function setFormat1Aside(table: Dialect['table']): string {
  const refuseAll = ([name, columns]: [string, string[]]): string => refusingView(table(name), columns, REFUSAL);
  return `
    PRAGMA legacy_alter_table = ON;
    ALTER TABLE ${table('operations')} RENAME TO ${table(FORMER_TABLE)};
    ALTER TABLE ${table('entries')} RENAME TO ${table('entry_rows')};
    PRAGMA legacy_alter_table = OFF;
    DROP TABLE ${table('tallies')};
    DROP TABLE ${table('flows')};
    UPDATE ${table('format')} SET version = ${FORMAT};
    ${Object.entries(FORMER_COLUMNS).map(refuseAll).join('')}`;
}

function viewDialect(table: Dialect['table']): ViewDialect {
  // SQLite cannot split a text. So the text is quoted as JSON, and each escaped tab becomes the gap between two items of
  // an array. Escaped backslashes are respelt first, so that none is taken for the start of an escaped tab.
  const fieldsOf = (text: string): string =>
    `('[' || replace(replace(json_quote(${text} || ''), '\\\\', '\\u005c'), '\\t', '","') || ']')`;
  return {
    table,
    replaceView: (name) => `DROP VIEW IF EXISTS ${name}; CREATE VIEW ${name}`,
    field: (text, number) => `coalesce(json_extract(${fieldsOf(text)}, '$[${number - 1}]'), '')`,
    character: (code) => `char(${code})`,
    position,
    time: (milliseconds) => `strftime('%Y-%m-%d %H:%M:%f', (${milliseconds}) / 1000.0, 'unixepoch')`,
    json: (text) => text,
    member: (json, name) => `json_extract(${json}, '$.${name}')`,
    list: (rows) => `(SELECT json_group_array(json(data)) FROM (SELECT data ${rows} ORDER BY at))`,
  };
}
