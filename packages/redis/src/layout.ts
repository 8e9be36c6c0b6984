/**
 * What is kept where. Every key begins with the namespace's prefix, and only `flow` expires.
 *
 *   format                  the version of this layout
 *   body                    hash: id → what an operation was created with
 *   state                   hash: id → its token and all that changes
 *   counts                  hash: state, queue and class → how many
 *   lane:<state>:<lane>     sorted set of the scheduled, waiting, held or ended operations of one lane, by time
 *   lanes:<state>           sorted set of that state's lanes, by a time no later than their first member's
 *   flow:<period>           hash: queue and direction → how many were stored or ended in those ten seconds
 *   lines                   sorted set, by text, of the operations that stand in the lines of limits
 *   claims:<lease>          set of the ids running under a lease
 *   claimants               set of the leases that may have claims
 *   entries:<kind>          hash: key → entry
 *   order:<kind>            sorted set of those keys, by time
 *
 * Queued operations have no index of their own, because a write for each operation to each index is what
 * costs. The entries of their jobs list them.
 */

import {
  decodePolicy,
  type Entry,
  encodePolicy,
  hasEnded,
  laneOf,
  NONE,
  type Policy,
  type Row,
  type State,
} from '@operant/core';
import type { Arguments } from './arguments.ts';

export const FORMAT = 1;
/** Every state but scheduled has this lane. It is not listed in `lanes`, which spares most commits a command. */
export const DEFAULT_LANE = 'default';

/** Joins fields. Ids and encoded values hold none. */
const TAB = '\t';
const ZERO = '0'.charCodeAt(0);

export function writeBody(out: Arguments, row: Row): void {
  out.text(encodePolicy(row.policy)).tab().number(row.createdAt).tab();
  out.text(row.position === row.id ? '' : row.position).tab();
  out
    .text(row.tags.length === 0 ? '' : JSON.stringify(row.tags))
    .tab()
    .text(row.trace ?? '')
    .tab()
    .text(row.payload);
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
export function writeState(out: Arguments, row: Row): void {
  const { createdAt, queuedAt, startedAt, finishedAt, progress, errors, logs, reason } = row;
  out
    .text(row.token)
    .tab()
    .text(LETTERS[row.state] as string)
    .tab()
    .number(row.shouldRunAt - createdAt)
    .tab();
  (queuedAt === null ? out : out.number(queuedAt - createdAt)).tab();
  (startedAt === null ? out : out.number(startedAt - createdAt)).tab();
  (finishedAt === null ? out : out.number(finishedAt - createdAt)).tab();
  out.number(row.attempts).tab().number(row.failures).tab().number(row.crashes).tab();
  out.text(row.job ?? row.lease ?? '').tab();
  if (progress !== null || reason !== null || errors.length + logs.length > 0)
    out.text(JSON.stringify({ progress, errors, logs, reason }));
  out
    .tab()
    .text(row.ties ? JSON.stringify(row.ties) : '')
    .tab()
    .text(row.result ?? '');
}

/** Reads a record's fields in turn. Splitting it would make a text of each number first. */
class Fields {
  #at = 0;

  constructor(private readonly record: string) {}

  text(): string {
    const start = this.#at;
    const end = this.record.indexOf(TAB, start);
    this.#at = end + 1;
    return end < 0 ? this.record.slice(start) : this.record.slice(start, end);
  }

  /** A whole number that is not the last field. */
  number(): number {
    const { record } = this;
    const negative = record[this.#at] === '-';
    let value = 0;
    let at = negative ? this.#at + 1 : this.#at;
    for (let code = record.charCodeAt(at); code >= ZERO; code = record.charCodeAt(++at))
      value = value * 10 + (code - ZERO);
    this.#at = at + 1;
    return negative ? -value : value;
  }

  timeSince(origin: number): number | null {
    if (this.record[this.#at] !== TAB) return origin + this.number();
    this.#at++;
    return null;
  }
}

let lastPolicy: { text: string; policy: Policy } | undefined;

export function decodeRow(id: string, stateText: string, bodyText: string): Row {
  const body = new Fields(bodyText);
  const policyText = body.text();
  if (lastPolicy?.text !== policyText) lastPolicy = { text: policyText, policy: decodePolicy(policyText) };
  const createdAt = body.number();
  const position = body.text() || id;
  const tags = body.text();
  const trace = body.text() || null;

  const fields = new Fields(stateText);
  const token = fields.text();
  const state = STATE_BY_LETTER[fields.text()] as State;
  const shouldRunAt = createdAt + fields.number();
  const queuedAt = fields.timeSince(createdAt);
  const startedAt = fields.timeSince(createdAt);
  const finishedAt = fields.timeSince(createdAt);
  const attempts = fields.number();
  const failures = fields.number();
  const crashes = fields.number();
  const holder = fields.text();
  const notesText = fields.text();
  const ties = fields.text();
  const notes = notesText ? (JSON.parse(notesText) as Pick<Row, 'progress' | 'errors' | 'logs' | 'reason'>) : undefined;
  return {
    id,
    token,
    policy: lastPolicy.policy,
    position,
    payload: body.text(),
    tags: tags ? JSON.parse(tags) : NONE,
    trace,
    createdAt,
    state,
    shouldRunAt,
    queuedAt,
    startedAt,
    finishedAt,
    attempts,
    failures,
    crashes,
    job: state === 'queued' ? holder : null,
    lease: state === 'running' ? holder : null,
    result: fields.text() || null,
    progress: notes?.progress ?? null,
    errors: notes?.errors ?? NONE,
    logs: notes?.logs ?? NONE,
    reason: notes?.reason ?? null,
    ties: ties ? JSON.parse(ties) : null,
  };
}

export function writeEntry(out: Arguments, { token, at, data }: Entry): void {
  out.text(token).tab().number(at).tab().text(JSON.stringify(data));
}

export function decodeEntry(kind: string, key: string, text: string): Entry {
  const fields = new Fields(text);
  return { kind, key, token: fields.text(), at: fields.number(), data: JSON.parse(fields.text()) };
}

/** Ended operations that are kept equally long share a lane, so each lane expires from its front. */
export function laneIn(row: Row): string {
  if (!hasEnded(row.state)) return row.state === 'scheduled' ? laneOf(row) : DEFAULT_LANE;
  const keep = row.ties?.spared ? null : row.policy.keep[row.state];
  return keep === undefined ? DEFAULT_LANE : String(keep ?? 'forever');
}
