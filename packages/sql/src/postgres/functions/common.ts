/**
 * The calls that every operation makes are SQL functions. A function's plans are cached, and it can carry settings, also
 * behind a transaction pooler. These functions are part of the stored format.
 */

import { HEAD_END, SEPARATOR } from '@operant/core';
import type { Position } from '../../schema.ts';

export const NOW = 'floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint';

export const SEPARATOR_SQL = `chr(${SEPARATOR.charCodeAt(0)})`;

export const position: Position = (text, code) => `strpos(${text}, chr(${code}))`;

/** The text of a row, as `Storage.rows` gives it. */
export const ROW_TEXT = `concat(head, chr(${HEAD_END.charCodeAt(0)}), body)`;

/** A queue's tables grow and shrink faster than their statistics, so the planner is left no choice but the indexes. */
export const BY_INDEX = `LANGUAGE plpgsql
  SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
  SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off`;

/** A table with a column for each of these parameters, which are lists joined by `SEPARATOR`. An empty item is null. */
export function listsAs(alias: string, columns: Record<string, string>): string {
  const lists = Object.values(columns).map((list) => `string_to_table(${list}, ${SEPARATOR_SQL}, '')`);
  return `ROWS FROM (${lists.join(', ')}) AS ${alias} (${Object.keys(columns).join(', ')})`;
}

/** An expression for the texts of the rows with these ids, joined. A row that does not exist is empty. */
export function rowTexts(schema: string, ids: string): string {
  return `(
    SELECT string_agg(coalesce((SELECT ${ROW_TEXT} FROM ${schema}.operation_rows WHERE id = wanted.id), ''), ${SEPARATOR_SQL})
    FROM ${ids} AS wanted (id)
  )`;
}

export function createReadRows(schema: string): string {
  return `
    CREATE FUNCTION ${schema}.read_rows(ids text) RETURNS text STABLE ${BY_INDEX} AS $$
    BEGIN
      RETURN ${rowTexts(schema, `string_to_table(ids, ${SEPARATOR_SQL})`)};
    END $$;`;
}
