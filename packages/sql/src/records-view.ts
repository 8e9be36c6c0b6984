/** The view `records`, which shows operations to people's own queries with plain columns. `docs/sql.md` describes it. */

import { APART, STATE_LETTERS, STATES } from '@operant/core';
import { range } from 'es-toolkit';

/** The functions that the view needs, as each database spells them. */
export interface ViewDialect {
  table(name: string): string;
  /** One of the fields of a text, between tabs. They count from 1. */
  field(text: string, number: number): string;
  /** The character with this code. */
  character(code: number): string;
  /** Where a text first has another, counting from 1. */
  position(text: string, wanted: string): string;
  /** From milliseconds since 1970. */
  time(milliseconds: string): string;
  json(text: string): string;
  /** A member of a JSON object, as a text or null. */
  member(json: string, name: string): string;
  /** A JSON array of the column `data`, in the order of `at`. `rows` is the FROM and WHERE of a query. */
  list(rows: string): string;
}

/** `store/row-text.ts` in core describes the fields that this reads. */
export function createRecordsView(sql: ViewDialect): string {
  const { table, field, member } = sql;
  const [tab, apart] = [sql.character(9), sql.character(APART.charCodeAt(0))];
  const whole = (text: string): string => `CAST(nullif(${text}, '') AS bigint)`;
  const sinceCreation = (text: string): string => sql.time(`created + ${whole(text)}`);
  /** The fields from this one on, which are a long part that may be stored apart. */
  const part = (text: string, first: number, count: number, name: string): string =>
    `CASE WHEN substr(${field(text, first)}, 1, 1) = ${apart}
       THEN (SELECT value FROM ${table('long_values')} WHERE key = id || ${tab} || '${name}')
       ELSE ${range(first, first + count)
         .map((number) => field(text, number))
         .join(` || ${tab} || `)} END`;
  const value = (text: string): string => `CASE WHEN substr(${text}, 1, 1) NOT IN ('', '~') THEN ${sql.json(text)} END`;
  const list = (kind: string): string =>
    sql.list(`FROM ${table('entry_rows')} WHERE kind = '${kind}' AND key > position || '/' AND key < position || '0'`);
  const states = STATES.map((state) => `WHEN '${STATE_LETTERS[state]}' THEN '${state}'`).join(' ');
  const frontEnd = sql.position('head', sql.character(10));
  return `
    CREATE VIEW ${table('records')} AS
    WITH halves AS (
      SELECT id, body, coalesce(substr(head, 1, ${frontEnd} - 1), '') AS front, coalesce(substr(head, ${frontEnd} + 1), '') AS rest
      FROM ${table('operation_rows')}
    ), parts AS (
      SELECT id, body, front, rest, ${whole(field('body', 5))} AS created, coalesce(nullif(${field('body', 7)}, ''), id) AS position,
        ${part('body', 8, 3, 'contents')} AS contents, ${part('rest', 5, 3, 'details')} AS details
      FROM halves
    )
    SELECT
      id,
      ${field('body', 3)} AS name,
      ${field('body', 2)} AS queue,
      CASE ${field('front', 2)} ${states} ELSE 'scheduled' END AS state,
      coalesce(CAST(${member(field('body', 4), 'priority')} AS integer), 0) AS priority,
      coalesce(CAST(nullif(${field('rest', 4)}, '') AS integer), 0) AS attempts,
      ${sql.time('created')} AS created_at,
      ${sinceCreation(`coalesce(nullif(${field('rest', 1)}, ''), ${field('body', 6)})`)} AS should_run_at,
      ${sql.time(whole(field('front', 3)))} AS queued_at,
      ${sinceCreation(field('rest', 2))} AS started_at,
      ${sinceCreation(field('rest', 3))} AS finished_at,
      ${member(`nullif(${field('details', 1)}, '')`, 'key')} AS key,
      ${sql.json(`coalesce(nullif(${field('contents', 1)}, ''), '[]')`)} AS tags,
      ${value(field('contents', 3))} AS payload,
      ${value(field('details', 3))} AS result,
      ${list('error')} AS errors,
      ${list('log')} AS logs
    FROM parts;`;
}
