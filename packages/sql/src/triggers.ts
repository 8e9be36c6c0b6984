/**
 * Part of format 1. Triggers keep `tallies` (how many of each state, queue and class) and `flows` (how many were
 * stored and ended in each ten seconds), so that counting never reads the operations. Readers sum both tables.
 */
type Table = (name: string) => string;

export function sqliteTriggers(table: Table): string {
  const tally = (row: string, count: number): string =>
    `INSERT INTO ${table('tallies')} VALUES (${row}.state, ${row}.queue, ${row}.name, ${count}) ON CONFLICT DO UPDATE SET count = count + ${count};`;
  const flow = (at: string, stored: number, ended: number): string =>
    `INSERT INTO ${table('flows')} VALUES (new.${at} / 10000, new.queue, ${stored}, ${ended}) ON CONFLICT DO UPDATE SET stored = stored + ${stored}, ended = ended + ${ended};`;
  const on = (name: string, event: string, condition: string, body: string): string =>
    `CREATE TRIGGER ${table(name)} AFTER ${event} ON ${table('operations')} WHEN ${condition} BEGIN ${body} END;`;
  return `
    CREATE UNIQUE INDEX ${table('tallied')} ON ${table('tallies')} (state, queue, name);
    CREATE UNIQUE INDEX ${table('flowed')} ON ${table('flows')} (period, queue);
    ${on('inserted', 'INSERT', 'true', tally('new', 1) + flow('created_at', 1, 0))}
    ${on('moved', 'UPDATE', 'old.state != new.state OR old.queue != new.queue OR old.name != new.name', tally('old', -1) + tally('new', 1))}
    ${on('ended', 'UPDATE', 'old.finished_at IS NULL AND new.finished_at IS NOT NULL', flow('finished_at', 0, 1))}
    ${on('deleted', 'DELETE', 'true', tally('old', -1))}`;
}

/** These only append, once for each statement, so that no two transactions wait on one counter. The Operator folds the rows together. */
export function postgresTriggers(table: Table): string {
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
