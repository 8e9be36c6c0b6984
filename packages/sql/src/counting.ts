/**
 * Part of format 1. `tallies` has how many there are of each state, queue and class, and `flows` how many were stored
 * and ended in each ten seconds, so that counting never reads the operations. Readers sum both tables.
 */

type Table = (name: string) => string;

/** On SQLite the writer updates both tables, in each of its transactions. SQLite's triggers fire for each row, which took a quarter of its time. */
export function sqliteCounting(table: Table): string {
  return `
    CREATE UNIQUE INDEX ${table('tallied')} ON ${table('tallies')} (state, queue, name);
    CREATE UNIQUE INDEX ${table('flowed')} ON ${table('flows')} (period, queue);`;
}

/** On PostgreSQL triggers update them. Those only append, once for each statement, so that no two transactions wait on one counter. The Operator folds the rows together. */
export function postgresCounting(table: Table): string {
  const signed = (rows: string, sign: number): string => `SELECT state, queue, name, ${sign} AS sign FROM ${rows}`;
  const tally = (source: string): string =>
    `INSERT INTO ${table('tallies')} SELECT state, queue, name, sum(sign) FROM (${source}) AS changes GROUP BY 1, 2, 3 HAVING sum(sign) != 0;`;
  const flow = (at: string, counts: string, condition = 'true'): string =>
    `INSERT INTO ${table('flows')} SELECT ${at} / 10000, queue, ${counts} FROM new_rows WHERE ${at} IS NOT NULL AND ${condition} GROUP BY 1, 2;`;
  const on = (name: string, event: string, rows: string, body: string): string => `
    CREATE FUNCTION ${table(name)}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ${body} RETURN NULL; END $$;
    CREATE TRIGGER ${name} AFTER ${event} ON ${table('operations')} REFERENCING ${rows} FOR EACH STATEMENT EXECUTE FUNCTION ${table(name)}();`;
  const [before, after] = ['OLD TABLE AS old_rows', 'NEW TABLE AS new_rows'];
  const justEnded = 'id NOT IN (SELECT id FROM old_rows WHERE finished_at IS NOT NULL)';
  return `
    ${on('inserted', 'INSERT', after, tally(signed('new_rows', 1)) + flow('created_at', 'count(*), 0'))}
    ${on('updated', 'UPDATE', `${before} ${after}`, tally(`${signed('old_rows', -1)} UNION ALL ${signed('new_rows', 1)}`) + flow('finished_at', '0, count(*)', justEnded))}
    ${on('deleted', 'DELETE', before, tally(signed('old_rows', -1)))}`;
}
