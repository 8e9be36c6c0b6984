import type { Column, Statement, Value } from '../database.ts';
import { listParameter, type Queryable, query } from './query.ts';

/** Runs statements as the parts of one query, which is one round trip and all or nothing. Resolves to whether each row applied. */
export async function runStatements(
  target: Queryable,
  schema: string,
  statements: readonly Statement[],
  lockWaitMs?: number,
): Promise<boolean[][]> {
  const parameters: (Value | readonly Value[])[] = [];
  const parts = statements.map((statement, index) => `applied${index} AS (${sqlOf(schema, statement, parameters)})`);
  // A part runs when it is first read, so they take their locks in this order. The keys of the applied rows are returned only if some writes did not apply.
  const outcomes = statements.map(
    ({ writes }, index) =>
      `(SELECT CASE WHEN count(*) < ${writes.length} THEN coalesce(string_agg(name, E'\\n'), '') END FROM applied${index}) AS s${index}`,
  );
  // The first column is worked out first, and its setting lasts only to the end of the transaction.
  if (lockWaitMs) outcomes.unshift(`set_config('lock_timeout', '${lockWaitMs}', true)`);
  const [outcome] = await query<Record<string, string | null>>(
    target,
    `WITH ${parts.join(', ')} SELECT ${outcomes.join(', ')}`,
    parameters,
  );
  return statements.map(({ keys, writes }, index) => {
    const names = outcome?.[`s${index}`];
    if (names === null) return writes.map(() => true);
    const [applied, identity] = [new Set(names?.split('\n')), identityIn(keys)];
    return writes.map((_, row) => applied.has(identity.map(({ values }) => values[row]).join('\t')));
  });
}

function identityIn(keys: readonly Column[]): Column[] {
  return keys.filter(({ name }) => name !== 'token');
}

/** Adds the statement's parameters, in the order in which its text has them. */
function sqlOf(
  schema: string,
  { verb, table: name, keys, columns: values }: Statement,
  parameters: (Value | readonly Value[])[],
): string {
  // Most columns have one value for the whole batch. Those travel once.
  const shared = values.filter((column) => column.values.every((value) => value === column.values[0]));
  const lists = [...keys, ...values.filter((column) => !shared.includes(column))];
  parameters.push(...shared.map((column) => column.values[0] as Value), ...lists.map((column) => column.values));
  const aliasOf = (column: Column): string => `c${lists.indexOf(column)}`;
  const sourceOf = (column: Column): string =>
    shared.includes(column) ? `?::${column.type}` : `batch.${aliasOf(column)}`;
  const namesOf = (columns: readonly Column[]): string => columns.map((column) => column.name).join(', ');

  const table = `${schema}.${name} AS target`;
  const batch = `unnest(${lists.map(({ type }) => listParameter(type)).join(', ')}) AS batch (${lists.map(aliasOf).join(', ')})`;
  const matches = keys.map((key) => `target.${key.name} = ${sourceOf(key)}`).join(' AND ');
  const assign = (source: (column: Column) => string): string =>
    values.map((column) => `${column.name} = ${source(column)}`).join(', ');
  const insert = (): string =>
    `INSERT INTO ${table} (${namesOf([...keys, ...values])}) SELECT ${[...keys, ...values].map(sourceOf).join(', ')} FROM ${batch}`;
  const action = {
    insert: () => `${insert()} ON CONFLICT DO NOTHING`,
    upsert: () =>
      `${insert()} ON CONFLICT (${namesOf(keys)}) DO UPDATE SET ${assign((column) => `excluded.${column.name}`)}`,
    update: () => `UPDATE ${table} SET ${assign(sourceOf)} FROM ${batch} WHERE ${matches}`,
    delete: () => `DELETE FROM ${table} USING ${batch} WHERE ${matches}`,
  }[verb]();
  return `${action} RETURNING ${identityIn(keys)
    .map((key) => `target.${key.name}`)
    .join(" || E'\\t' || ")} AS name`;
}
