import pg from 'pg';
import type { RunSql } from './adapters.ts';

/** A pool, or one of its connections. */
export interface Queryable {
  query(config: pg.QueryConfig): Promise<{ rows: unknown[] }>;
}

/** Times and counts fit a number. Set for each query, since the global parsers belong to the user. */
const TYPES = {
  getTypeParser: (oid: number): ((text: string) => unknown) =>
    oid === pg.types.builtins.INT8 || oid === pg.types.builtins.INT4 ? Number : String,
} as pg.CustomTypesConfig;

/** For a user's transaction, which parses a bigint as the user has set it to: into a text, a BigInt or a number. */
export function asQueryable(run: RunSql): Queryable {
  const normalize = ([name, value]: [string, unknown]): [string, unknown] => [
    name,
    value !== null && name === 'at' ? Number(value) : value,
  ];
  return {
    query: async ({ text, values = [] }) => {
      const rows = await run(text, values);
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
