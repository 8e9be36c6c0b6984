/**
 * How formats 2 and 3 store a row: a body that is written once, and a small head that changes. Tabs part the fields.
 *
 *   body       token, queue, class, other options as JSON, created, due, position, contents
 *   contents   tags as JSON, trace, payload
 *   head       status, `STATUS_END`, attempt, `ATTEMPT_END`, queued, due, details
 *   status     token, state, job or lease, reason code, the reason of a scheduled row as JSON
 *   attempt    started, finished, attempts
 *   details    feature state as JSON, notes as JSON, result; or nothing at all
 *
 * `due` counts from `created`, and the head's stands if it has one. A row that is as it was created has no head. A claim,
 * and most endings, change only the status and the attempt, which are then the same for a whole set of rows.
 *
 * Long contents and details are stored apart as values. `APART` and their length then stand in their place, which keeps
 * every row short enough to be read by the thousand.
 */

import { decodeFeatureState, encodeFeatureState } from '../model/feature-state.ts';
import { TOKEN_LENGTH } from '../model/ids.ts';
import type { NextRow } from '../model/next-row.ts';
import { newRow } from '../model/next-row.ts';
import type { ReasonCode, Row, State } from '../model/row.ts';
import { NONE, STATE_LETTERS, STATES } from '../model/row.ts';
import { ATTEMPT_END, HEAD_END, STATUS_END } from '../ports/storage.ts';
import { UNREAD } from '../ports/store.ts';
import { Fields } from './fields.ts';
import { policyFields, readPolicy } from './policy-fields.ts';

export const APART = '\x1a';
/** Stands for the token in a body that is written together with a head. */
export const IN_HEAD = '-'.repeat(TOKEN_LENGTH);
const LONGEST_CONTENTS = 500;
const LONGEST_DETAILS = 2000;

/** What few rows have. */
type Notes = Partial<Pick<Row, 'failures' | 'crashes' | 'errorCount' | 'logCount' | 'progress' | 'reason'>>;

/** The parts of a row that are stored apart. */
export interface LongParts {
  contents?: string;
  details?: string;
}

const STATE_BY_LETTER = new Map(STATES.map((state) => [STATE_LETTERS[state].charCodeAt(0), state]));

export function contentsOf({ tags, trace, payload }: Row): string {
  return tags.length === 0 && trace === null
    ? `\t\t${payload}`
    : `${tags.length > 0 ? JSON.stringify(tags) : ''}\t${trace ?? ''}\t${payload}`;
}

export function detailsOf(row: Row): string {
  const { features, result, failures, crashes, errorCount, logCount, progress } = row;
  const reason = row.state === 'scheduled' ? null : row.reason;
  const hasNotes = failures + crashes + errorCount + logCount > 0 || progress !== null || reason !== null;
  if (!hasNotes && features === null && result === null) return '';
  const notes: Notes | false = hasNotes && {
    failures: failures || undefined,
    crashes: crashes || undefined,
    errorCount: errorCount || undefined,
    logCount: logCount || undefined,
    progress: progress ?? undefined,
    reason: reason ?? undefined,
  };
  return `${features ? encodeFeatureState(features) : ''}\t${notes ? JSON.stringify(notes) : ''}\t${result ?? ''}`;
}

export function isLongContents(contents: string): boolean {
  return contents.length > LONGEST_CONTENTS;
}

export function isLongDetails(details: string): boolean {
  return details.length > LONGEST_DETAILS;
}

/** Gives the key of the value that holds a long part. */
export function valueKey(id: string, part: keyof LongParts): string {
  return `${id}\t${part}`;
}

/** `token` is the row's if it has no head, and otherwise `IN_HEAD`. */
export function encodeBody(row: Row, contents: string, token: string): string {
  const { policy, createdAt, shouldRunAt, id, position } = row;
  const inline = isLongContents(contents) ? APART + contents.length : contents;
  return `${token}\t${policyFields(policy)}${createdAt}\t${shouldRunAt - createdAt}\t${position === id ? '' : position}\t${inline}`;
}

export function encodeHead(row: Row, details: string): string {
  const inline = isLongDetails(details) ? APART + details.length : details;
  return `${encodeFront(row)}${row.queuedAt ?? ''}\t${row.shouldRunAt - row.createdAt}\t${inline}`;
}

/** Rows that are queued together have the same front. */
let lastFront: { readonly row: Row; readonly text: string } | undefined;

/** The status and the attempt. */
export function encodeFront(row: Row): string {
  if (lastFront && sameFront(lastFront.row, row)) return lastFront.text;
  const { token, state, job, lease, reasonCode, startedAt, finishedAt, attempts } = row;
  const reason = state === 'scheduled' && row.reason !== null ? JSON.stringify(row.reason) : '';
  const status = [token, STATE_LETTERS[state], job ?? lease, reasonCode, reason].join('\t');
  const text = [status, STATUS_END, [startedAt, finishedAt, attempts].join('\t'), ATTEMPT_END].join('');
  lastFront = { row, text };
  return text;
}

export function sameFront(a: Row, b: Row): boolean {
  return (
    a.state === b.state &&
    a.startedAt === b.startedAt &&
    a.finishedAt === b.finishedAt &&
    a.token === b.token &&
    a.attempts === b.attempts &&
    a.job === b.job &&
    a.lease === b.lease &&
    a.reasonCode === b.reasonCode &&
    a.reason === b.reason
  );
}

/** Whether a write leaves the body as it is. */
export function keepsBody(before: Row, after: Row): boolean {
  return (
    before.payload === after.payload &&
    before.policy === after.policy &&
    before.tags === after.tags &&
    before.trace === after.trace
  );
}

/** True only if a row has a head, and a write changes no more of the row than that head's status and attempt. */
export function changesOnlyFront(before: Row, after: Row): boolean {
  return (
    before.state !== 'scheduled' &&
    before.queuedAt === after.queuedAt &&
    before.shouldRunAt === after.shouldRunAt &&
    before.features === after.features &&
    before.result === after.result &&
    before.progress === after.progress &&
    before.reason === null &&
    after.reason === null &&
    before.failures === after.failures &&
    before.crashes === after.crashes &&
    before.errorCount === after.errorCount &&
    before.logCount === after.logCount &&
    keepsBody(before, after)
  );
}

/** Whether a new row's body says all there is, so that it needs no head. */
export function needsNoHead(row: Row, details: string): boolean {
  const isUntouched = row.queuedAt === null && row.startedAt === null && row.attempts === 0;
  return row.state === 'scheduled' && isUntouched && row.reason === null && row.reasonCode === null && details === '';
}

/** `TakeQuery.status`. With it, a take does to a row what `enqueue` does. */
export function queuedStatus(token: string): string {
  return `${token}\t${STATE_LETTERS.queued}\t%s\t\t${STATUS_END}`;
}

/** `TakeClaim.head`. With it, a take does to a row that has no head what `enqueue` and `claim` do. */
export function claimedHead(token: string, lease: string): string {
  return `${token}\t${STATE_LETTERS.running}\t${lease}\t\t${STATUS_END}%s\t\t1${ATTEMPT_END}%s\t\t`;
}

export function tokenIn(text: string): string {
  const start = text.startsWith(HEAD_END) ? 1 : 0;
  return text.slice(start, start + TOKEN_LENGTH);
}

/** Whether a body was read without the head that it was written with. */
export function lacksItsHead(text: string | null): boolean {
  return text !== null && text.charCodeAt(0) === HEAD_END.charCodeAt(0) && text.startsWith(IN_HEAD, 1);
}

/** The lease, if this is the head of a running row. */
export function leaseIn(head: string): string | undefined {
  const [, letter, holder] = head.split('\t', 3);
  return letter === STATE_LETTERS.running ? holder : undefined;
}

/** The lengths of the parts that are stored apart. 0 stands for a part that is not. */
export function lengthsApart(text: string): Record<keyof LongParts, number> {
  const lengthIn = (half: string): number => Number(half.split(APART)[1] ?? 0);
  const [head = '', body = ''] = text.split(HEAD_END);
  return { details: lengthIn(head), contents: lengthIn(body) };
}

/** The same text, with `UNREAD` as its payload if its contents are stored apart. */
export function withoutLongContents(text: string): string {
  const apart = text.indexOf(APART, text.indexOf(HEAD_END));
  return apart < 0 ? text : `${text.slice(0, apart)}\t\t${UNREAD}`;
}

/** False only if the row has no errors or log lines. It looks for the names of their counts in the notes. */
export function mayHaveHistory(text: string): boolean {
  return text.includes('Count":');
}

/** Gives the row without its errors and log lines. */
export function decodeRow(id: string, text: string, long?: LongParts): NextRow {
  const headEnd = text.indexOf(HEAD_END);
  const row = decodeBody(id, new Fields(text, headEnd + 1), long?.contents);
  if (headEnd === 0) return row;

  const head = new Fields(text);
  row.token = head.text();
  row.state = STATE_BY_LETTER.get(text.charCodeAt(head.at)) as State;
  head.at += 2;
  const holder = head.text() || null;
  if (row.state === 'queued') row.job = holder;
  else row.lease = holder;
  row.reasonCode = (head.text() as ReasonCode) || null;
  const reason = head.text(STATUS_END);
  if (reason) row.reason = JSON.parse(reason);
  row.startedAt = head.timeSince(0);
  row.finishedAt = head.timeSince(0);
  row.attempts = head.number();
  row.queuedAt = head.timeSince(0);
  row.shouldRunAt = head.timeSince(row.createdAt) ?? row.shouldRunAt;
  if (head.at < headEnd) decodeDetails(row, new Fields(long?.details ?? text.slice(head.at, headEnd)));
  return row;
}

function decodeBody(id: string, body: Fields, longContents: string | undefined): NextRow {
  const token = body.text();
  const policy = readPolicy(body);
  const createdAt = body.number();
  const shouldRunAt = createdAt + body.number();
  const position = body.text() || id;
  const contents = longContents === undefined ? body : new Fields(longContents);
  const tags = contents.json<readonly string[]>(NONE);
  const trace = contents.text() || null;
  return newRow({ id, token, policy, position, payload: contents.rest(), tags, trace, createdAt, shouldRunAt });
}

function decodeDetails(row: NextRow, details: Fields): void {
  row.features = decodeFeatureState(details.text());
  Object.assign(row, details.json<Notes | undefined>(undefined));
  row.result = details.rest() || null;
}
