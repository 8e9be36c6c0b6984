import type { FormerRows } from '@operant/core';
import { checkFormat, FORMAT } from '@operant/core';
import { FORMER_COLUMNS, FORMER_TABLE, formerRows, REFUSAL } from '../format-1.ts';
import type { ViewDialect } from '../records-view.ts';
import { createRecordsView } from '../records-view.ts';
import type { Dialect } from '../schema.ts';
import { createEntriesAndFormat, createTables } from '../schema.ts';
import { position } from './apply.ts';
import type { SqliteDatabase } from './database.ts';

/** Creates the tables, or sets those of format 1 aside. Returns the rows of format 1, if any are still to be copied. */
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

/** The old names become views that refuse every statement, because a process of format 1 checks the format only when it opens the file. */
function setFormat1Aside(table: Dialect['table']): string {
  // Only a trigger can raise an error of its own. A path that is not valid puts the text into the error of a read.
  const refuseAll = ([name, columns]: [string, string[]]): string => `
    CREATE VIEW ${table(name)} AS SELECT ${columns.map((column) => `refusal || '${column}' AS "${column}"`).join(', ')}
      FROM (SELECT json_extract('{}', '${REFUSAL}') AS refusal) WHERE refusal;
    ${['INSERT', 'UPDATE', 'DELETE'].map((verb) => `CREATE TRIGGER ${table(`${name}_${verb}`)} INSTEAD OF ${verb} ON ${table(name)} BEGIN SELECT RAISE(ABORT, '${REFUSAL}'); END;`).join('')}`;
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
    field: (text, number) => `coalesce(json_extract(${fieldsOf(text)}, '$[${number - 1}]'), '')`,
    character: (code) => `char(${code})`,
    position,
    time: (milliseconds) => `strftime('%Y-%m-%d %H:%M:%f', (${milliseconds}) / 1000.0, 'unixepoch')`,
    json: (text) => text,
    member: (json, name) => `json_extract(${json}, '$.${name}')`,
    list: (rows) => `(SELECT json_group_array(json(data)) FROM (SELECT data ${rows} ORDER BY at))`,
  };
}
