/** The view `records`, which shows operations to people's own queries with plain columns. `docs/reference/sql.md` describes it. */

import { APART, ATTEMPT_END, STATE_LETTERS, STATES, STATUS_END } from '@operant/core';
import { range } from 'es-toolkit';
import type { Position } from './schema.ts';

/** The functions that the view needs, as each database spells them. */
export interface ViewDialect {
  table(name: string): string;
  /** The start of a statement that makes a view, in the place of any with that name. */
  replaceView(name: string): string;
  /** One of the fields of a text, between tabs. They count from 1. */
  field(text: string, number: number): string;
  /** The character with this code. */
  character(code: number): string;
  readonly position: Position;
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
  const longValue = (name: string): string =>
    `(SELECT value FROM ${table('long_values')} WHERE key = id || ${tab} || '${name}')`;
  /** The fields from this one on, which are a long part that may be stored apart. */
  const part = (text: string, first: number, count: number, name: string): string =>
    `CASE WHEN substr(${field(text, first)}, 1, 1) = ${apart}
       THEN ${longValue(name)}
       ELSE ${range(first, first + count)
         .map((number) => field(text, number))
         .join(` || ${tab} || `)} END`;
  /** `store/json-copies.ts` in core writes the copy of a value that is not JSON itself. */
  const value = (text: string, name: string): string =>
    sql.json(`(CASE WHEN substr(${text}, 1, 1) = '~' THEN ${longValue(name)} ELSE nullif(${text}, '') END)`);
  const list = (kind: string): string =>
    sql.list(`FROM ${table('entry_rows')} WHERE kind = '${kind}' AND key > position || '/' AND key < position || '0'`);
  const states = STATES.map((state) => `WHEN '${STATE_LETTERS[state]}' THEN '${state}'`).join(' ');
  const [statusEnd, attemptEnd] = [STATUS_END, ATTEMPT_END].map((end) => sql.position('head', end.charCodeAt(0)));
  return `
    ${sql.replaceView(table('records'))} AS
    WITH halves AS (
      SELECT id, body, coalesce(head, '') AS status, coalesce(substr(head, ${statusEnd} + 1, ${attemptEnd} - ${statusEnd} - 1), '') AS attempt,
        coalesce(substr(head, ${attemptEnd} + 1), '') AS rest
      FROM ${table('operation_rows')}
    ), parts AS (
      SELECT id, body, status, attempt, rest, ${whole(field('body', 5))} AS created, coalesce(nullif(${field('body', 7)}, ''), id) AS position,
        ${part('body', 8, 3, 'contents')} AS contents, ${part('rest', 3, 3, 'details')} AS details
      FROM halves
    )
    SELECT
      id,
      ${field('body', 3)} AS name,
      ${field('body', 2)} AS queue,
      CASE ${field('status', 2)} ${states} ELSE 'scheduled' END AS state,
      coalesce(CAST(${member(field('body', 4), 'priority')} AS integer), 0) AS priority,
      coalesce(CAST(nullif(${field('attempt', 3)}, '') AS integer), 0) AS attempts,
      ${sql.time('created')} AS created_at,
      ${sql.time(`created + ${whole(`coalesce(nullif(${field('rest', 2)}, ''), ${field('body', 6)})`)}`)} AS should_run_at,
      ${sql.time(whole(field('rest', 1)))} AS queued_at,
      ${sql.time(whole(field('attempt', 1)))} AS started_at,
      ${sql.time(whole(field('attempt', 2)))} AS finished_at,
      ${member(`nullif(${field('details', 1)}, '')`, 'key')} AS key,
      ${member(`nullif(${field('details', 1)}, '')`, 'parent')} AS parent_id,
      ${sql.json(`coalesce(nullif(${field('contents', 1)}, ''), '[]')`)} AS tags,
      ${value(field('contents', 3), 'payload')} AS payload,
      ${value(field('details', 3), 'result')} AS result,
      ${list('error')} AS errors,
      ${list('log')} AS logs
    FROM parts;`;
}
