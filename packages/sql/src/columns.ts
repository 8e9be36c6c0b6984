import {
  decodeFeatureState,
  decodePolicy,
  type Entry,
  encodeFeatureState,
  encodePolicy,
  Fields,
  laneOf,
  listedAt,
  NONE,
  READ_BYTES,
  type Row,
  rowOf,
  STATES,
  type State,
  waitlistRank,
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

function json(name: 'tags' | 'errors' | 'logs'): Field<Row> {
  const of = ({ [name]: value }: Row): string | null => (value.length === 0 ? null : JSON.stringify(value));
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
  // The names of these two columns are part of format 1.
  {
    name: 'ties',
    type: 'text',
    part: (row) => row.features,
    of: (row) => row.features && encodeFeatureState(row.features),
  },
  field('turn', 'text', (row) => row.permit),
  field('rank', 'text', waitlistRank),
  field('lane', 'text', (row) => (row.state === 'queued' ? null : `${row.state}:${laneOf(row)}`)),
  field('listed_at', 'bigint', listedAt),
];

export const ENTRY: readonly Field<Entry>[] = [
  field('token', 'text', (entry) => entry.token),
  field('at', 'bigint', (entry) => entry.at),
  { name: 'data', type: 'text', part: (entry) => entry.data, of: (entry) => JSON.stringify(entry.data) },
];

const READ =
  'id token policy position tags trace created_at state should_run_at queued_at started_at finished_at attempts failures crashes job lease result progress errors logs ties turn';

/** The columns whose size a user decides. */
const LARGE = ['payload', 'result', 'progress', 'errors', 'logs', 'tags', 'ties'];
const SIZE = LARGE.map((name) => `coalesce(octet_length(${name}), 0)`).join(' + ');

/** A row as one text. Both drivers take longer over two dozen columns than the database does to join them. */
function joined(sourceOf: (column: string) => string): string {
  return `concat(${[...`${READ} payload`.split(' ').map(sourceOf), "'=' || reason"].join(", '\t', ")})`;
}

export const ROW = `${joined((column) => column)} AS row`;

/**
 * Takes a size as its parameter. A larger row comes as an outline: without its large columns, and with a mark and its
 * size in the place of its payload. No encoded value begins so. Both databases know a size without reading the value.
 */
export const ROW_OR_OUTLINE = `CASE WHEN ${SIZE} <= ? THEN ${joined((column) => column)}
  ELSE ${joined((column) => (column === 'payload' ? `'>' || (${SIZE})` : LARGE.includes(column) ? "''" : column))} END AS row`;

/** For an outline, the size of its row. Otherwise 0. */
export function sizeLeftOut({ payload }: Row): number {
  return payload.startsWith('>') ? Number(payload.slice(1)) : 0;
}

/** The largest size at which so many records can be read whole within the budget of a read. */
export function shareOf(count: number): number {
  return Math.floor(READ_BYTES / Math.max(count, 1));
}

export interface StoredRow {
  readonly row: string;
}

const STATE_NAMES = new Map<string, State>(STATES.map((state) => [state, state]));

/** The fields are read in the order of `READ`. */
export function toRow(text: string): Row {
  const fields = new Fields(text);
  const id = fields.text();
  return rowOf({
    id,
    token: fields.text(),
    policy: decodePolicy(fields.text()),
    position: sameTextAs(id, fields.text()),
    tags: fields.json(NONE),
    trace: fields.text() || null,
    createdAt: fields.number(),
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
    features: decodeFeatureState(fields.text()),
    permit: fields.text() || null,
    payload: fields.text(),
    reason: reasonIn(fields.rest()),
  });
}

/** A row's position is compared with its id at every write, which is quickest if the two are one string. */
function sameTextAs(id: string, position: string): string {
  return position === id ? id : position;
}

/** `joined` puts a sign before a reason, which tells an empty one from none. */
function reasonIn(field: string): string | null {
  return field ? field.slice(1) : null;
}

export function toEntry(stored: Entry<string>): Entry {
  return { ...stored, data: JSON.parse(stored.data) };
}
