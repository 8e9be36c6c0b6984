import { HINTED_WITHIN_MS } from '@operant/core';
import { movedHead } from '../../schema.ts';
import { BY_INDEX, listsAs, NOW, position } from './common.ts';

/** Raised and caught within the function, which rolls back what it has done. */
const CONFLICT = 'OP001';

/**
 * The function takes one parameter for each statement, which is null if the statement has nothing to do. Each is an
 * array of columns, and each column is a text that joins its values.
 */
export const APPLY_STATEMENTS = [
  'pending_left',
  'ended_left',
  'rows_inserted',
  'rows_moved',
  'rows_updated',
  'rows_deleted',
  'entries_inserted',
  'entries_updated',
  'entries_deleted',
  'entries_put',
  'entries_dropped',
  'bodies_replaced',
  'pending_entered',
  'ended_entered',
  'terms_removed',
  'terms_added',
  'values_removed',
  'values_added',
  'claims_removed',
  'claims_added',
  'counts_added',
] as const;

export type ApplyStatement = (typeof APPLY_STATEMENTS)[number];

interface Statement {
  readonly columns: readonly string[];
  /** `given` is a table of the parameter's columns. */
  sql(given: string): string;
  /** Set if each given row must change a stored one. The parameter's last column is then their number. */
  readonly isConditional?: true;
}

function statementsOf(schema: string): Record<ApplyStatement, Statement> {
  /**
   * The end of an UPDATE or DELETE that looks up each given record by its key. With a plain join, a plan that was made
   * while the table was empty would read all of it, however large it has since become.
   */
  const matching = (given: string, table: string, key: string, condition = 'true'): string =>
    `${given}, LATERAL (SELECT ctid AS place FROM ${schema}.${table} WHERE ${key} OFFSET 0) AS found WHERE stored.ctid = found.place AND ${condition}`;
  const [rows, entries] = [`${schema}.operation_rows AS stored`, `${schema}.entry_rows AS stored`];
  const rowWithToken = (given: string): string =>
    matching(given, 'operation_rows', 'id = given.id', 'starts_with(coalesce(stored.head, stored.body), given.token)');
  const sameEntry = 'kind = given.kind AND key = given.key';
  const entryWithToken = (given: string): string =>
    matching(given, 'entry_rows', sameEntry, 'stored.token = given.expected');
  const entry = ['kind', 'key', 'token', 'at', 'data'];
  const insertEntries = (given: string): string =>
    `INSERT INTO ${entries} SELECT kind, key, token, at::bigint, data FROM ${given}`;
  const member = ['lane', 'at', 'reference'];
  const leave = (table: string): Statement => ({
    columns: member,
    sql: (given) => `DELETE FROM ${schema}.${table} AS stored
      USING ${matching(given, table, 'lane = given.lane AND at = given.at::bigint AND reference = given.reference')}`,
  });
  const remove = (table: string, key: string): Statement => ({
    columns: [key],
    sql: (given) => `DELETE FROM ${schema}.${table} WHERE ${key} = ANY(ARRAY(SELECT * FROM ${given}))`,
  });
  return {
    // A take also locks a lane's members before their rows, so the two cannot deadlock.
    pending_left: leave('pending_index'),
    ended_left: leave('ended_index'),
    // A record that exists makes these two inserts fail, which costs the usual case less than ON CONFLICT does.
    rows_inserted: { columns: ['id', 'head', 'body'], sql: (given) => `INSERT INTO ${rows} SELECT * FROM ${given}` },
    // The fronts follow the number of rows, and each row has the index of its own.
    rows_moved: {
      columns: ['id', 'token', 'front'],
      sql: (given) =>
        `UPDATE ${rows} SET head = ${movedHead(position, 'rows_moved[given.front::integer]')} FROM ${rowWithToken(given)}`,
      isConditional: true,
    },
    rows_updated: {
      columns: ['id', 'token', 'head'],
      sql: (given) => `UPDATE ${rows} SET head = given.head FROM ${rowWithToken(given)}`,
      isConditional: true,
    },
    rows_deleted: {
      columns: ['id', 'token'],
      sql: (given) => `DELETE FROM ${rows} USING ${rowWithToken(given)}`,
      isConditional: true,
    },
    entries_inserted: { columns: entry, sql: insertEntries },
    entries_updated: {
      columns: [...entry, 'expected'],
      sql: (given) =>
        `UPDATE ${entries} SET token = given.token, at = given.at::bigint, data = given.data FROM ${entryWithToken(given)}`,
      isConditional: true,
    },
    entries_deleted: {
      columns: ['kind', 'key', 'expected'],
      sql: (given) => `DELETE FROM ${entries} USING ${entryWithToken(given)}`,
      isConditional: true,
    },
    entries_put: {
      columns: entry,
      sql: (given) =>
        `${insertEntries(given)} ON CONFLICT (kind, key) DO UPDATE SET token = excluded.token, at = excluded.at, data = excluded.data`,
    },
    entries_dropped: {
      columns: ['kind', 'key'],
      sql: (given) => `DELETE FROM ${entries} USING ${matching(given, 'entry_rows', sameEntry)}`,
    },
    bodies_replaced: {
      columns: ['id', 'body'],
      sql: (given) => `UPDATE ${rows} SET body = given.body FROM ${matching(given, 'operation_rows', 'id = given.id')}`,
    },
    pending_entered: {
      columns: [...member, 'class'],
      sql: (given) => `INSERT INTO ${schema}.pending_index SELECT at::bigint, lane, reference, class FROM ${given}`,
    },
    ended_entered: {
      columns: member,
      sql: (given) => `INSERT INTO ${schema}.ended_index SELECT at::bigint, lane, reference FROM ${given}`,
    },
    terms_removed: remove('terms', 'term'),
    terms_added: { columns: ['term'], sql: (given) => `INSERT INTO ${schema}.terms SELECT * FROM ${given}` },
    values_removed: remove('long_values', 'key'),
    values_added: {
      columns: ['key', 'value'],
      sql: (given) =>
        `INSERT INTO ${schema}.long_values SELECT * FROM ${given} ON CONFLICT (key) DO UPDATE SET value = excluded.value`,
    },
    // Whoever has locked a set is deleting it too.
    claims_removed: {
      columns: ['key'],
      sql: (given) => `DELETE FROM ${schema}.claims
        WHERE ctid = ANY(ARRAY(SELECT ctid FROM ${schema}.claims WHERE key = ANY(ARRAY(SELECT * FROM ${given})) FOR UPDATE SKIP LOCKED))`,
    },
    claims_added: {
      columns: ['key', 'ids'],
      sql: (given) => `INSERT INTO ${schema}.claims SELECT * FROM ${given} ON CONFLICT DO NOTHING`,
    },
    // These are only ever appended, so that no two transactions wait for one counter.
    counts_added: {
      columns: ['counter'],
      sql: (given) =>
        `INSERT INTO ${schema}.counters SELECT (typed).* FROM (SELECT counter::${schema}.counters AS typed FROM ${given} OFFSET 0) AS parsed`,
    },
  };
}

/**
 * Gives 'applied', 'conflict' or 'locked'. `lock_wait` is how long to wait for a row that another transaction holds. It is
 * null within a user's transaction, whose own settings then apply and whose errors are the user's to handle.
 */
export function createApply(schema: string): string {
  const statements = statementsOf(schema);
  const sqlOf = (name: ApplyStatement): string => {
    const { columns, sql } = statements[name];
    return sql(
      listsAs(
        'given',
        Object.fromEntries(columns.map((column, index) => [column, `${name}[${index + 1}] COLLATE "C"`])),
      ),
    );
  };
  const run = (name: ApplyStatement): string => {
    const { columns, isConditional } = statements[name];
    const check = `GET DIAGNOSTICS changed = ROW_COUNT;
        IF changed < ${name}[${columns.length + 1}]::integer THEN RAISE SQLSTATE '${CONFLICT}'; END IF;`;
    return `
      IF ${name} IS NOT NULL THEN
        ${sqlOf(name)};
        ${isConditional ? check : ''}
      END IF;`;
  };
  return `
    CREATE FUNCTION ${schema}.apply_changes(lock_wait text, hint bigint, ${APPLY_STATEMENTS.map((name) => `${name} text[]`).join(', ')})
    RETURNS text ${BY_INDEX} AS $$
    DECLARE
      changed integer;
      ignored text;
    BEGIN
      IF lock_wait IS NOT NULL THEN ignored := set_config('lock_timeout', lock_wait, true); END IF;
      ${APPLY_STATEMENTS.map(run).join('')}
      IF abs(hint) < ${NOW} + ${HINTED_WITHIN_MS} THEN
        PERFORM pg_notify('${schema}', hint::text);
        -- Commits that notify take turns at one lock, which is no row's. The short wait must not apply to it.
        IF lock_wait IS NOT NULL THEN ignored := set_config('lock_timeout', '0', true); END IF;
      END IF;
      RETURN 'applied';
    EXCEPTION
      WHEN SQLSTATE '${CONFLICT}' THEN RETURN 'conflict';
      WHEN unique_violation THEN
        -- A user's transaction at a stricter level may be unable to see the record that it has lost to. ON CONFLICT
        -- then raises the serialization failure that the user's own retries expect.
        IF lock_wait IS NULL AND current_setting('transaction_isolation') != 'read committed' THEN
          BEGIN
            ${(['rows_inserted', 'entries_inserted'] as const).map((name) => `${sqlOf(name)} ON CONFLICT DO NOTHING;`).join('')}
            RAISE SQLSTATE '${CONFLICT}';
          EXCEPTION WHEN SQLSTATE '${CONFLICT}' THEN NULL;
          END;
        END IF;
        RETURN 'conflict';
      WHEN lock_not_available THEN
        IF lock_wait IS NULL THEN RAISE; END IF;
        RETURN 'locked';
    END $$;`;
}
