/** The rows of format 1, which had one wide table. Only the upgrade reads them. */

import type { FormerRows, ReasonCode, Row, State } from '@operant/core';
import { decodeFeatureState, decodePolicy, fitting, NONE, rowOf } from '@operant/core';
import type { Session } from './database.ts';
import { LIMIT } from './database.ts';

/** What the upgrade renames that table to. */
export const FORMER_TABLE = 'format_1_operations';

/** The columns of the two tables that a process of format 1 writes to. */
export const FORMER_COLUMNS = {
  operations:
    `id token name queue priority state attempts failures crashes created_at should_run_at queued_at started_at
    finished_at listed_at position lane rank job lease reason policy tags errors logs trace ties turn progress result payload`.split(
      /\s+/,
    ),
  entries: ['kind', 'key', 'token', 'at', 'data'],
};

/** What such a process, or a person's query of those tables, is told. */
export const REFUSAL =
  'NEWER_FORMAT: the store has a newer format. Upgrade the operant package. For queries, use the view records';

const ROWS_AT_ONCE = 2000;
const LARGE_COLUMNS = ['payload', 'result', 'progress', 'errors', 'logs', 'tags', 'ties'];

type Texts = 'id' | 'token' | 'policy' | 'position' | 'payload' | 'state';
type OptionalTexts =
  'tags' | 'trace' | 'job' | 'lease' | 'result' | 'progress' | 'errors' | 'logs' | 'reason' | 'ties' | 'turn';
type Numbers = 'created_at' | 'should_run_at' | 'attempts' | 'failures' | 'crashes';
type FormerRow = Record<Texts, string> &
  Record<OptionalTexts, string | null> &
  Record<Numbers, number> &
  Record<'queued_at' | 'started_at' | 'finished_at', number | null>;

export function formerRows(database: Session, total: number, drop: () => Promise<void>): FormerRows {
  const table = database.table(FORMER_TABLE);
  const size = LARGE_COLUMNS.map((column) => `coalesce(octet_length(${column}), 0)`).join(' + ');
  const read = async (last: string): Promise<Row[]> => {
    const sql = (columns: string): string => `SELECT ${columns} FROM ${table} WHERE id > ? ORDER BY id ${LIMIT}`;
    const sizes = await database.query<{ size: number }>(sql(`${size} AS size`), [last, ROWS_AT_ONCE]);
    return (await database.query<FormerRow>(sql('*'), [last, fitting(sizes, (row) => row.size).length])).map(toRow);
  };
  return { total, read, drop };
}

function toRow(old: FormerRow): Row {
  const [tags, errors, logs] = [old.tags, old.errors, old.logs].map((json) => (json ? JSON.parse(json) : NONE));
  return rowOf({
    id: old.id,
    token: old.token,
    policy: decodePolicy(old.policy),
    position: old.position,
    payload: old.payload,
    tags,
    trace: old.trace,
    createdAt: old.created_at,
    state: old.state as State,
    shouldRunAt: old.should_run_at,
    queuedAt: old.queued_at,
    startedAt: old.started_at,
    finishedAt: old.finished_at,
    attempts: old.attempts,
    failures: old.failures,
    crashes: old.crashes,
    job: old.job,
    lease: old.lease,
    result: old.result || null,
    progress: old.progress || null,
    errors,
    errorCount: errors.length,
    logs,
    logCount: logs.length,
    reason: old.reason,
    features: decodeFeatureState(old.ties ?? ''),
    reasonCode: old.turn as ReasonCode | null,
  });
}
