import {
  decodePolicy,
  type Entry,
  encodePolicy,
  expiryOf,
  laneOf,
  listedAt,
  NONE,
  type Row,
  rankInLine,
  type State,
} from '@operant/core';
import type { Column, Value } from './database.ts';

export interface Field<Source> extends Column {
  readonly of: (source: Source) => Value;
}

function field<Source>(name: string, type: Column['type'], of: (source: Source) => Value): Field<Source> {
  return { name, type, of };
}

const listOrNull = (list: readonly unknown[]): string | null => (list.length === 0 ? null : JSON.stringify(list));

/** What an operation is created with. `name`, `queue` and `priority` repeat the policy, for people's queries. */
export const BODY: readonly Field<Row>[] = [
  field('name', 'text', (row) => row.policy.name),
  field('queue', 'text', (row) => row.policy.queue),
  field('priority', 'integer', (row) => row.policy.priority),
  field('policy', 'text', (row) => encodePolicy(row.policy)),
  field('position', 'text', (row) => row.position),
  field('payload', 'text', (row) => row.payload),
  field('tags', 'text', (row) => listOrNull(row.tags)),
  field('trace', 'text', (row) => row.trace),
  field('created_at', 'bigint', (row) => row.createdAt),
];

/** What a write changes. The last four are there for the indexes. */
export const STATE: readonly Field<Row>[] = [
  field('token', 'text', (row) => row.token),
  field('state', 'text', (row) => row.state),
  field('should_run_at', 'bigint', (row) => row.shouldRunAt),
  field('queued_at', 'bigint', (row) => row.queuedAt),
  field('started_at', 'bigint', (row) => row.startedAt),
  field('finished_at', 'bigint', (row) => row.finishedAt),
  field('attempts', 'integer', (row) => row.attempts),
  field('failures', 'integer', (row) => row.failures),
  field('crashes', 'integer', (row) => row.crashes),
  field('job', 'text', (row) => row.job),
  field('lease', 'text', (row) => row.lease),
  field('result', 'text', (row) => row.result),
  field('progress', 'text', (row) => row.progress),
  field('errors', 'text', (row) => listOrNull(row.errors)),
  field('logs', 'text', (row) => listOrNull(row.logs)),
  field('reason', 'text', (row) => row.reason),
  field('ties', 'text', (row) => row.ties && JSON.stringify(row.ties)),
  field('rank', 'text', rankInLine),
  field('lane', 'text', (row) => (row.state === 'scheduled' ? laneOf(row) : null)),
  field('listed_at', 'bigint', listedAt),
  field('expires_at', 'bigint', expiryOf),
];

export const ENTRY: readonly Field<Entry>[] = [
  field('token', 'text', (entry) => entry.token),
  field('at', 'bigint', (entry) => entry.at),
  field('data', 'text', (entry) => JSON.stringify(entry.data)),
];

export const ROW_COLUMNS =
  'id, token, policy, position, payload, tags, created_at, state, should_run_at, queued_at, started_at, ' +
  'finished_at, attempts, failures, crashes, job, lease, result, progress, errors, logs, reason, trace, ties';

export interface StoredRow
  extends Pick<
    Row,
    | 'id'
    | 'token'
    | 'position'
    | 'payload'
    | 'attempts'
    | 'failures'
    | 'crashes'
    | 'job'
    | 'lease'
    | 'result'
    | 'progress'
    | 'reason'
  > {
  readonly policy: string;
  readonly tags: string | null;
  readonly errors: string | null;
  readonly logs: string | null;
  readonly trace: string | null;
  readonly ties: string | null;
  readonly state: State;
  readonly created_at: number;
  readonly should_run_at: number;
  readonly queued_at: number | null;
  readonly started_at: number | null;
  readonly finished_at: number | null;
}

export function toRow(stored: StoredRow): Row {
  return {
    id: stored.id,
    token: stored.token,
    policy: decodePolicy(stored.policy),
    position: stored.position,
    payload: stored.payload,
    tags: stored.tags === null ? NONE : JSON.parse(stored.tags),
    trace: stored.trace,
    createdAt: stored.created_at,
    state: stored.state,
    shouldRunAt: stored.should_run_at,
    queuedAt: stored.queued_at,
    startedAt: stored.started_at,
    finishedAt: stored.finished_at,
    attempts: stored.attempts,
    failures: stored.failures,
    crashes: stored.crashes,
    job: stored.job,
    lease: stored.lease,
    result: stored.result,
    progress: stored.progress,
    errors: stored.errors === null ? NONE : JSON.parse(stored.errors),
    logs: stored.logs === null ? NONE : JSON.parse(stored.logs),
    reason: stored.reason,
    ties: stored.ties === null ? null : JSON.parse(stored.ties),
  };
}

export function toEntry(stored: Entry<string>): Entry {
  return { ...stored, data: JSON.parse(stored.data) };
}
