import type { Contender } from '../trial.ts';

/** The planner is shown the table when it has this many calls' worth of jobs. */
const AFTER_CALLS = [1, 20];

/**
 * A new table has no statistics, and PostgreSQL then sorts a peer's whole backlog for each fetch.
 * One in service would have them, so this has them gathered.
 */
export function withStatistics(
  add: Contender['add'],
  query: (sql: string) => Promise<unknown>,
  table: string,
): Contender['add'] {
  let calls = 0;
  return async (payloads) => {
    await add(payloads);
    if (AFTER_CALLS.includes(++calls)) await query(`ANALYZE ${table}`);
  };
}
