import {
  decodePolicy,
  type Entry,
  encodePolicy,
  Fields,
  laneOf,
  listedAt,
  NONE,
  type Row,
  rankInLine,
  STATES,
  type State,
} from '@operant/core';
import type { Column, Value } from './database.ts';

export interface Field<Source> extends Pick<Column, 'name' | 'type'> {
  /** What the value is made from. While that stays the same, the column is not written. */
  readonly part: (source: Source) => unknown;
  readonly of: (source: Source) => Value;
}

function field<Source>(name: string, type: Column['type'], of: (source: Source) => Value): Field<Source> {
  return { name, type, part: of, of };
}

function json(name: 'tags' | 'errors' | 'logs' | 'ties'): Field<Row> {
  const of = ({ [name]: value }: Row): string | null =>
    value === null || (Array.isArray(value) && value.length === 0) ? null : JSON.stringify(value);
  return { name, type: 'text', part: (row) => row[name], of };
}

/** What an operation is created with. `name`, `queue` and `priority` repeat the policy, for people's queries. */
export const BODY: readonly Field<Row>[] = [
  field('name', 'text', (row) => row.policy.name),
  field('queue', 'text', (row) => row.policy.queue),
  field('priority', 'integer', (row) => row.policy.priority),
  field('policy', 'text', (row) => encodePolicy(row.policy)),
  field('position', 'text', (row) => row.position),
  field('payload', 'text', (row) => row.payload),
  json('tags'),
  field('trace', 'text', (row) => row.trace),
  field('created_at', 'bigint', (row) => row.createdAt),
];

/** What a write changes. The last three are there for the indexes. */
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
  json('errors'),
  json('logs'),
  field('reason', 'text', (row) => row.reason),
  json('ties'),
  field('rank', 'text', rankInLine),
  field('lane', 'text', (row) => (row.state === 'queued' ? null : `${row.state}:${laneOf(row)}`)),
  field('listed_at', 'bigint', listedAt),
];

export const ENTRY: readonly Field<Entry>[] = [
  field('token', 'text', (entry) => entry.token),
  field('at', 'bigint', (entry) => entry.at),
  { name: 'data', type: 'text', part: (entry) => entry.data, of: (entry) => JSON.stringify(entry.data) },
];

const READ =
  'id token policy position payload tags trace created_at state should_run_at queued_at started_at finished_at attempts failures crashes job lease result progress errors logs ties';

/** A row as one text. Both drivers take longer over two dozen columns than the database does to join them. */
export const ROW = `concat(${READ.replaceAll(' ', ", '\t', ")}, '\t', '=' || reason) AS row`;

export interface StoredRow {
  readonly row: string;
}

const STATE_NAMES = new Map<string, State>(STATES.map((state) => [state, state]));

/** The fields are read in the order of `READ`. */
export function toRow({ row }: StoredRow): Row {
  const fields = new Fields(row);
  const [id, token, policy, position] = [fields.text(), fields.text(), decodePolicy(fields.text()), fields.text()];
  const [payload, tags, trace, createdAt] = [fields.text(), fields.json(NONE), fields.text() || null, fields.number()];
  const read = {
    id,
    token,
    policy,
    position: position === id ? id : position,
    payload,
    tags,
    trace,
    createdAt,
    state: STATE_NAMES.get(fields.text()) as State,
    shouldRunAt: fields.number(),
    queuedAt: fields.timeSince(0),
    startedAt: fields.timeSince(0),
    finishedAt: fields.timeSince(0),
    attempts: fields.number(),
    failures: fields.number(),
    crashes: fields.number(),
    job: fields.text() || null,
    lease: fields.text() || null,
    result: fields.text() || null,
    progress: fields.text() || null,
    errors: fields.json(NONE),
    logs: fields.json(NONE),
    reason: null as string | null,
    ties: fields.json(null),
  };
  const reason = fields.rest();
  if (reason) read.reason = reason.slice(1);
  return read;
}

export function toEntry(stored: Entry<string>): Entry {
  return { ...stored, data: JSON.parse(stored.data) };
}
