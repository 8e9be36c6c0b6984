/**
 * The tables, on PostgreSQL and on SQLite.
 *
 *   operation_rows   a head and a body for each operation. No column but the id is indexed, so an update stays in its page.
 *   long_values      the long parts of rows
 *   pending_index    the lanes of the scheduled, waiting and held operations. `class` is a queue, a tab and a name.
 *   ended_index      the lanes of the others. It is a table apart, so that vacuuming the busy one does not read all history.
 *   terms            see `model/terms.ts` in core
 *   claims           sets of ids that were claimed together; see `claim-sets.ts`
 *   entry_rows       all other records
 *   counters         what was added to the counts of a class in a queue, in a period. Readers sum them.
 *   jobs             the transport's
 */

import type { State } from '@operant/core';
import { ATTEMPT_END, BLANK_HEAD, FORMAT, GROUPED, hasEnded, STATE_LETTERS, STATES, STATUS_END } from '@operant/core';

/** What differs between the two databases. */
export interface Dialect {
  /** A table in this namespace. */
  table(name: string): string;
  index(name: string): string;
  /** A text type that sorts by bytes, whatever the database's locale. */
  readonly key: string;
  /** Follows the definition of a table that is looked up by its primary key. */
  readonly clustered: string;
}

/** The columns of `counters` that are summed. */
export const COUNTED = [...STATES, 'stored', 'ended'] as const;

/** What a take adds to the count of each state, for each row that it queues or claims. */
export function countsOfATake(entered: 'queued' | 'running'): number[] {
  return STATES.map((state) => Number(state === entered) - Number(state === 'scheduled'));
}

export function indexTableOf(state: State): 'pending_index' | 'ended_index' {
  return hasEnded(state) ? 'ended_index' : 'pending_index';
}

/** The `lane` column: the state's letter, and the lane that core names. */
export function laneName(state: State, lane: string): string {
  return STATE_LETTERS[state] + lane;
}

/** Sorts just after every scheduled lane. */
export const PAST_SCHEDULED = String.fromCharCode(STATE_LETTERS.scheduled.charCodeAt(0) + 1);

/** Sorts just after every lane that a take looks at. */
export const PAST_TAKEN = laneName('scheduled', GROUPED);

export function createTables({ table, key, clustered }: Dialect): string {
  const member = `at bigint NOT NULL, lane ${key} NOT NULL, reference ${key} NOT NULL`;
  return `
    CREATE TABLE ${table('operation_rows')} (id ${key} NOT NULL PRIMARY KEY, head text, body text NOT NULL) ${clustered};
    CREATE TABLE ${table('long_values')} (key ${key} NOT NULL PRIMARY KEY, value text NOT NULL);
    CREATE TABLE ${table('pending_index')} (${member}, class ${key} NOT NULL, PRIMARY KEY (lane, at, reference)) ${clustered};
    CREATE TABLE ${table('ended_index')} (${member}, PRIMARY KEY (lane, at, reference)) ${clustered};
    CREATE TABLE ${table('terms')} (term ${key} NOT NULL PRIMARY KEY) ${clustered};
    CREATE TABLE ${table('claims')} (key ${key} NOT NULL PRIMARY KEY, ids text NOT NULL);
    CREATE TABLE ${table('counters')} (
      period bigint NOT NULL, ${COUNTED.map((name) => `${name} integer NOT NULL`).join(', ')}, queue text NOT NULL, name text NOT NULL
    );`;
}

/** What a new store needs beside `createTables`. A store of format 1 has both tables already. */
export function createEntriesAndFormat({ table, index, key }: Dialect): string {
  return `
    CREATE TABLE ${table('entry_rows')} (
      kind ${key} NOT NULL, key ${key} NOT NULL, token text NOT NULL, at bigint NOT NULL, data text NOT NULL, PRIMARY KEY (kind, key)
    );
    CREATE INDEX ${index('ordered')} ON ${table('entry_rows')} (kind, at, key);
    CREATE TABLE ${table('format')} (version integer NOT NULL);
    INSERT INTO ${table('format')} VALUES (${FORMAT});`;
}

/** Steps through the index from one scheduled lane to the next. Gives `lane`. */
export function selectScheduledLanes(pendingIndex: string): string {
  const after = (lane: string): string =>
    `SELECT min(lane) FROM ${pendingIndex} WHERE lane > ${lane} AND lane < '${PAST_SCHEDULED}'`;
  return `
    WITH RECURSIVE lanes(lane) AS (
      ${after(`'${STATE_LETTERS.scheduled}'`)} UNION ALL SELECT (${after('lanes.lane')}) FROM lanes WHERE lane IS NOT NULL
    )
    SELECT lane FROM lanes WHERE lane IS NOT NULL`;
}

/** Sums rows of `counters` together, and leaves out those that say nothing. The parameter is the first period to keep. */
export function selectFoldedCounters(source: string): string {
  const sums = STATES.map((state) => `sum(${state})`);
  const flows = ['stored', 'ended'].map((column) => `sum(CASE WHEN period > 0 THEN ${column} ELSE 0 END)`);
  return `
    SELECT period, ${[...sums, ...flows].join(', ')}, queue, name
    FROM (SELECT CASE WHEN period >= ? THEN period ELSE 0 END AS period, ${COUNTED.join(', ')}, queue, name FROM ${source}) AS counters
    GROUP BY period, queue, name HAVING ${[...sums, ...flows].map((sum) => `${sum} != 0`).join(' OR ')}`;
}

/** Where a text first has the character with this code, counting from 1. */
export type Position = (text: string, code: number) => string;

/** An expression for a row's head after a move. */
export function movedHead(position: Position, front: string): string {
  return `${front} || substr(head, ${position('head', ATTEMPT_END.charCodeAt(0))} + 1)`;
}

/** An expression for a row's head after a take. */
export function queuedHead(position: Position, status: string, time: string): string {
  const [statusEnd, attemptEnd] = [STATUS_END, ATTEMPT_END].map((end) => position('head', end.charCodeAt(0)));
  const rest = `substr(head, ${attemptEnd})`;
  const [blankAttempt, blankRest] = BLANK_HEAD.slice(STATUS_END.length).split(ATTEMPT_END);
  return `${status} || CASE WHEN head IS NULL THEN '${blankAttempt}${ATTEMPT_END}' || ${time} || '${blankRest}'
    ELSE substr(head, ${statusEnd} + 1, ${attemptEnd} - ${statusEnd}) || ${time} || substr(${rest}, ${position(rest, 9)}) END`;
}
