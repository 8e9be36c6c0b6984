/**
 * What is kept where. Every key begins with the namespace's prefix, and only `flow` expires.
 *
 *   format                  the version of this layout
 *   rows                    hash: id → the operation, with its payload if that is small
 *   payloads                hash: id → a large payload, which is then written only once
 *   counts                  hash: state, queue and class → how many
 *   lane:<state>:<lane>     sorted set of the scheduled, waiting, held or ended operations of one lane, by time
 *   lanes:<state>           sorted set of that state's lanes, by a time no later than their first member's
 *   flow:<period>           hash: queue and direction → how many were stored or ended in those ten seconds
 *   lines                   sorted set, by text, of the operations on waitlists
 *   claims:<lease>          set of the ids running under a lease
 *   claimants               set of the leases that may have claims
 *   entries:<kind>          hash: key → entry
 *   order:<kind>            sorted set of those keys, by time
 *
 * The default lane is not listed in `lanes`, which spares most commits a command.
 */

import {
  decodeFeatureState,
  decodePolicy,
  type Entry,
  encodeFeatureState,
  encodePolicy,
  Fields,
  NONE,
  type Row,
  rowOf,
  type State,
} from '@operant/core';
import type { Arguments } from './arguments.ts';

export const FORMAT = 1;
/** Up to this length, writing a payload again with each state costs less than a second field does. */
const SMALL_PAYLOAD = 256;
/** In the row, the length of a large payload and then this stand for it. No encoded value ends so. */
const ELSEWHERE = '>';

/** For the text of a row: the length of a payload that is kept apart, or 0. */
export function lengthElsewhere(text: string | null | undefined): number {
  return text?.endsWith(ELSEWHERE) ? Number(text.slice(text.lastIndexOf('\t') + 1, -1)) : 0;
}

export function lengthWithPayload(text: string | null | undefined): number {
  return (text?.length ?? 0) + lengthElsewhere(text);
}

/** A large payload stays off the heap until its row is needed. */
export type PackedRow = string | { readonly text: string; readonly payload: Buffer };

export function isLarge(row: Row | undefined): boolean {
  return row !== undefined && row.payload.length > SMALL_PAYLOAD;
}

const STATE_BY_LETTER: Record<string, State> = {
  s: 'scheduled',
  q: 'queued',
  r: 'running',
  f: 'finished',
  x: 'failed',
  c: 'canceled',
  h: 'held',
  w: 'waiting',
};
const LETTERS = Object.fromEntries(Object.entries(STATE_BY_LETTER).map(([letter, state]) => [state, letter]));

/** The token comes first, where the commit script compares it. Times count from creation, which keeps them short. */
export function writeRow(out: Arguments, row: Row): void {
  const { createdAt, queuedAt, startedAt, finishedAt } = row;
  out
    .field(row.token)
    .field(LETTERS[row.state] as string)
    .field(encodePolicy(row.policy));
  out.whole(createdAt).whole(row.shouldRunAt - createdAt);
  out.whole(queuedAt === null ? null : queuedAt - createdAt);
  out.whole(startedAt === null ? null : startedAt - createdAt);
  out.whole(finishedAt === null ? null : finishedAt - createdAt);
  out.whole(row.attempts).field(row.job ?? row.lease ?? '');
  out
    .field(row.position === row.id ? '' : row.position)
    .field(row.features ? encodeFeatureState(row.features) : '')
    .field(row.permit ?? '');
  out.field(hasNotes(row) ? JSON.stringify(notesOf(row)) : '').field(row.result ?? '');
  if (isLarge(row)) out.number(row.payload.length).text(ELSEWHERE);
  else out.text(row.payload);
}

/** What most rows lack. */
type Notes = Partial<Pick<Row, 'tags' | 'trace' | 'failures' | 'crashes' | 'progress' | 'errors' | 'logs' | 'reason'>>;

function hasNotes(row: Row): boolean {
  const count = row.tags.length + row.errors.length + row.logs.length + row.failures + row.crashes;
  return count > 0 || row.trace !== null || row.progress !== null || row.reason !== null;
}

function notesOf({ tags, trace, failures, crashes, progress, errors, logs, reason }: Row): Notes {
  const some = <T>(list: readonly T[]): readonly T[] | undefined => (list.length > 0 ? list : undefined);
  return {
    tags: some(tags),
    trace: trace ?? undefined,
    failures: failures || undefined,
    crashes: crashes || undefined,
    progress: progress ?? undefined,
    errors: some(errors),
    logs: some(logs),
    reason: reason ?? undefined,
  };
}

/** The fields are read in the order in which `writeRow` wrote them. */
function decodeRow(id: string, text: string): Row {
  const fields = new Fields(text);
  const token = fields.text();
  const state = STATE_BY_LETTER[fields.text()] as State;
  const policy = decodePolicy(fields.text());
  const createdAt = fields.number();
  const shouldRunAt = createdAt + fields.number();
  const queuedAt = fields.timeSince(createdAt);
  const startedAt = fields.timeSince(createdAt);
  const finishedAt = fields.timeSince(createdAt);
  const attempts = fields.number();
  const holder = fields.text() || null;
  const position = fields.text() || id;
  const features = decodeFeatureState(fields.text());
  const permit = fields.text() || null;
  const notes = fields.json<Notes | undefined>(undefined);
  return rowOf({
    id,
    token,
    policy,
    position,
    result: fields.text() || null,
    payload: fields.rest(),
    tags: notes?.tags ?? NONE,
    trace: notes?.trace ?? null,
    createdAt,
    state,
    shouldRunAt,
    queuedAt,
    startedAt,
    finishedAt,
    attempts,
    failures: notes?.failures ?? 0,
    crashes: notes?.crashes ?? 0,
    job: state === 'queued' ? holder : null,
    lease: state === 'queued' ? null : holder,
    progress: notes?.progress ?? null,
    errors: notes?.errors ?? NONE,
    logs: notes?.logs ?? NONE,
    reason: notes?.reason ?? null,
    features,
    permit,
  });
}

export function unpackRow(id: string, packed: PackedRow): Row {
  if (typeof packed === 'string') return decodeRow(id, packed);
  return Object.assign(decodeRow(id, packed.text), { payload: packed.payload.toString() });
}

export function unpackRows(ids: readonly string[], all: readonly (PackedRow | null)[]): (Row | undefined)[] {
  return all.map((packed, index) => (packed === null ? undefined : unpackRow(ids[index] as string, packed)));
}

export function writeEntry(out: Arguments, { token, at, data }: Entry): void {
  out.field(token).whole(at).text(JSON.stringify(data));
}

export function decodeEntry(kind: string, key: string, text: string): Entry {
  const fields = new Fields(text);
  return { kind, key, token: fields.text(), at: fields.number(), data: JSON.parse(fields.rest()) };
}
