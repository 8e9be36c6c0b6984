import pg from 'pg';
import type { Statement, Value } from '../database.ts';

/** A pool, or one of its connections. */
export interface Queryable {
  query(config: pg.QueryConfig): Promise<{ rows: unknown[] }>;
}

/** Times and counts fit a number. Set for each query, since the global parsers belong to the user. */
const TYPES = {
  getTypeParser: (oid: number): ((text: string) => unknown) =>
    oid === pg.types.builtins.INT8 || oid === pg.types.builtins.INT4 ? Number : String,
} as pg.CustomTypesConfig;

/** The least that a user's transaction must offer, so that any query builder can be adapted in a line. */
export interface UserClient {
  query(text: string, values: unknown[]): Promise<{ rows: Record<string, unknown>[] }>;
}

/** It parses a bigint as the user has set it to: into a text, a BigInt or a number. */
export function asQueryable(client: UserClient): Queryable {
  const normalize = ([name, value]: [string, unknown]): [string, unknown] => [
    name,
    value !== null && /^(count|at)$/.test(name) ? Number(value) : value,
  ];
  return {
    query: async ({ text, values = [] }) => {
      const { rows } = await client.query(text, values);
      return { rows: rows.map((row) => Object.fromEntries(Object.entries(row).map(normalize))) };
    },
  };
}

/**
 * A list whose length the planner cannot see, so that it looks up each member by index. A queue's table grows
 * faster than its statistics, and with stale ones a long list makes it scan the whole table.
 */
export function listParameter(type: string): string {
  return `(SELECT ?::${type}[])::${type}[]`;
}

/** A list in JSON is also an array literal, but for its brackets and the escapes of control characters. `pg` takes ten times as long. */
function asLiteral(value: unknown): unknown {
  const json = Array.isArray(value) ? JSON.stringify(value) : undefined;
  return json === undefined || /\\[bfnrtu]/.test(json) ? value : `{${json.slice(1, -1)}}`;
}

export async function query<Result>(
  target: Queryable,
  sql: string,
  values: readonly unknown[] = [],
): Promise<Result[]> {
  let count = 0;
  const text = sql.replaceAll('?', () => `$${++count}`);
  return (await target.query({ text, values: values.map(asLiteral), types: TYPES })).rows as Result[];
}

/** Writes all the rows of a statement in one query. Resolves to whether each applied. */
export async function runStatement(
  target: Queryable,
  table: string,
  { verb, keys, columns: values, rows }: Statement,
): Promise<boolean[]> {
  const columns = [...keys, ...values];
  const parameters: (readonly Value[])[] = [];
  const sources: string[] = [];
  const aliases: string[] = [];
  // Most columns have one value for the whole batch. Those travel once, after the lists.
  const shared: Value[] = [];
  const expressions = columns.map(({ type, values: all }, index) => {
    const first = all[0] as Value;
    if (index >= keys.length && all.every((value) => value === first)) {
      shared.push(first);
      return `?::${type}`;
    }
    parameters.push(all);
    sources.push(listParameter(type));
    aliases.push(`c${index}`);
    return `batch.c${index}`;
  });
  const batch = `WITH batch (${aliases.join(', ')}) AS (SELECT * FROM unnest(${sources.join(', ')}))`;
  const identity = keys.filter(({ name }) => name !== 'token').map(({ name }) => name);
  const matches = keys.map(({ name }, index) => `target.${name} = batch.c${index}`).join(' AND ');
  const assignments = values
    .map(({ name }, index) => `${name} = ${verb === 'upsert' ? `excluded.${name}` : expressions[keys.length + index]}`)
    .join(', ');
  const insert = `INSERT INTO ${table} AS target (${columns.map(({ name }) => name).join(', ')}) SELECT ${expressions.join(', ')} FROM batch`;
  const action = {
    insert: `${insert} ON CONFLICT DO NOTHING`,
    upsert: `${insert} ON CONFLICT (${identity.join(', ')}) DO UPDATE SET ${assignments}`,
    update: `UPDATE ${table} AS target SET ${assignments} FROM batch WHERE ${matches}`,
    delete: `DELETE FROM ${table} AS target USING batch WHERE ${matches}`,
  }[verb];
  const name = identity.map((column) => `target.${column}`).join(" || E'\\t' || ");
  const [outcome] = await query<{ count: number; names: string | null }>(
    target,
    `${batch}, applied AS (${action} RETURNING ${name} AS name)
     SELECT count(*), CASE WHEN count(*) < ${rows} THEN string_agg(name, E'\\n') END AS names FROM applied`,
    [...parameters, ...shared],
  );
  if (outcome?.count === rows) return Array(rows).fill(true);
  const applied = new Set(outcome?.names?.split('\n'));
  const nameAt = (row: number): string =>
    keys
      .slice(0, identity.length)
      .map((key) => key.values[row])
      .join('\t');
  return Array.from({ length: rows }, (_, row) => applied.has(nameAt(row)));
}
