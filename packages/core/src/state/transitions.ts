/**
 * The state machine. Each function gives the row that follows, and writes nothing.
 * One that gives undefined does not apply to the row in its present state.
 */

import { LIMITS } from '../input/limits.ts';
import { type Moment, timeOf } from '../time/when.ts';
import type { Thrown } from '../values/thrown.ts';
import { newId, newToken } from './ids.ts';
import { blankRow, copyOf, type NextRow } from './next-row.ts';
import { backoffAfter, type EndState, type Policy } from './policy.ts';
import { hasEnded, PENDING, type Row, type State } from './row.ts';
import { awaitsOthers, IN_LINE, type Ties } from './ties.ts';

/** From this many crashes on, an operation runs with nothing beside it. One more fails it. */
export const CRASHES_BEFORE_ALONE = 2;

/** How a run, or a hook that refused, came to an end. */
export type Ending =
  | { readonly kind: 'finished'; readonly result: string | null; readonly reason: string | null }
  /** Costs a try. */
  | { readonly kind: 'threw'; readonly error: Thrown }
  /** `this.fail()`: no retry. */
  | { readonly kind: 'failed'; readonly error: Thrown }
  | { readonly kind: 'canceled'; readonly reason: string | null }
  | { readonly kind: 'postponed'; readonly until: Moment; readonly group?: boolean }
  /** Its process shut down in good order. */
  | { readonly kind: 'interrupted' }
  /** It was claimed, but its process shut down before `run()` was called. */
  | { readonly kind: 'unstarted' }
  /** Its lease lapsed. */
  | { readonly kind: 'crashed' };

/** What a producer decides about a new operation. */
export interface Draft {
  readonly id: string | undefined;
  readonly policy: Policy;
  readonly payload: string;
  readonly tags: readonly string[];
  readonly when: Moment;
  readonly ties: Ties | null;
}

export function create(draft: Draft, now: number, trace: string | null = null): Row {
  const row = blankRow();
  row.position = newId(now);
  row.id = draft.id ?? row.position;
  row.token = newToken();
  row.policy = draft.policy;
  row.payload = draft.payload;
  row.tags = draft.tags;
  row.trace = trace;
  row.createdAt = now;
  row.shouldRunAt = timeOf(draft.when, now);
  row.ties = withDeadline(draft.ties, row.shouldRunAt);
  return row;
}

/** An operation under a limit joins its line, or takes the place that it is given. */
export function enqueue(row: Row, job: string, now: number, turn: string = IN_LINE): Row {
  const next = moveTo(row, 'queued', turn);
  next.job = job;
  next.queuedAt = now;
  return next;
}

/** For one whose hook has been called, and whose limit has no place for it. */
export function standInLine(row: Row): Row {
  return moveTo(row, 'waiting', IN_LINE);
}

export function isQueuedIn(row: Row | undefined, job: string): row is Row {
  return row?.state === 'queued' && row.job === job;
}

export function claim(row: Row, job: string, lease: string, now: number): Row | undefined {
  if (!isQueuedIn(row, job)) return undefined;
  const next = moveTo(row, 'running', row.turn);
  next.lease = lease;
  next.attempts++;
  // Two processes' readings of the store's clock can differ by a reply's journey.
  next.startedAt = Math.max(now, row.queuedAt ?? 0);
  next.progress = null;
  if (next.ties?.expires) next.ties = { ...next.ties, expires: undefined, deadline: undefined };
  return next;
}

/** Whether `row` is still in the run that `claimed` began. */
export function isSameRun(row: Row | undefined, claimed: Row): row is Row {
  return row?.state === 'running' && row.lease === claimed.lease && row.attempts === claimed.attempts;
}

/** Whether `row` shows the ending that made `ended`, whatever has been noted on it since. */
export function hasEndedAs(row: Row, ended: Row): boolean {
  const [error, own] = [row.errors.at(-1), ended.errors.at(-1)];
  if (own?.attempt === ended.attempts) return error?.attempt === own.attempt && error.at === own.at;
  const fields = ['attempts', 'state', 'finishedAt', 'shouldRunAt', 'crashes'] as const;
  return fields.every((field) => row[field] === ended[field]);
}

export function end(row: Row, ending: Ending, now: number): Row {
  switch (ending.kind) {
    case 'finished': {
      const next = close(row, 'finished', now);
      next.result = ending.result;
      next.reason = ending.reason;
      return next;
    }
    case 'threw':
    case 'failed': {
      const failures = row.failures + 1;
      const next =
        ending.kind === 'threw' && failures < row.policy.tries
          ? putBack(row, now + backoffAfter(row.policy, failures, Math.random()))
          : close(row, 'failed', now);
      next.failures = failures;
      return addError(next, ending.error, now);
    }
    case 'canceled':
      return Object.assign(close(row, 'canceled', now), { reason: ending.reason });
    case 'postponed':
      return putBack(row, timeOf(ending.until, now));
    case 'interrupted':
      return interrupt(row, 'Its worker shut down during the run.', now);
    case 'unstarted':
      return Object.assign(unqueue(row), { attempts: row.attempts - 1 });
    case 'crashed': {
      const next =
        row.crashes < CRASHES_BEFORE_ALONE
          ? interrupt(row, 'Its worker crashed or lost contact during the run.', now)
          : failInterrupted(row, 'Its process crashed three times, the last time with nothing else running.', now);
      next.crashes++;
      return next;
    }
  }
}

/** For an operation whose job the transport lost. It keeps its place in the order. */
export function unqueue(row: Row): Row {
  return moveTo(row, 'scheduled', IN_LINE);
}

export function cancel(row: Row, now: number): Row | undefined {
  return hasEnded(row.state) ? undefined : close(row, 'canceled', now);
}

/** Starts afresh with all its tries, and no deadline. Its errors stay, as history. */
export function retry(row: Row, now: number): Row | undefined {
  if (row.state !== 'failed' && row.state !== 'canceled') return undefined;
  const ties = row.ties && { ...row.ties, expires: undefined, deadline: undefined, spared: undefined };
  return Object.assign(putBack(row, now), { failures: 0, crashes: 0, finishedAt: null, ties });
}

export function reschedule(row: Row, at: number): Row | undefined {
  if (!PENDING.includes(row.state)) return undefined;
  const next = putBack(row, at);
  if (row.state === 'held') next.state = 'held';
  next.ties = withDeadline(next.ties, at);
  return next;
}

/** Takes an operation that has not started out of the way. It keeps its time. */
export function hold(row: Row): Row | undefined {
  return PENDING.includes(row.state) && row.state !== 'held' ? moveTo(row, 'held') : undefined;
}

export function unhold(row: Row): Row | undefined {
  return row.state === 'held' ? putBack(row, row.shouldRunAt) : undefined;
}

/** Changes what is noted on an operation, and leaves it where it is. */
export function annotate(row: Row, notes: Partial<Pick<Row, 'progress' | 'reason' | 'logs'>>): Row {
  return Object.assign(stay(row), notes);
}

/** Changes its ties, and leaves it where it is. */
export function tie(row: Row, ties: Ties): Row {
  const next = stay(row);
  next.ties = row.ties ? { ...row.ties, ...ties } : ties;
  return next;
}

function stay(row: Row): NextRow {
  const next = moveTo(row, row.state, row.turn);
  next.job = row.job;
  next.lease = row.lease;
  next.reason = row.reason;
  return next;
}

function withDeadline(ties: Ties | null, due: number): Ties | null {
  return ties?.expires ? { ...ties, deadline: timeOf(ties.expires, due) } : ties;
}

/** An operation under a limit loses its turn, unless it is given one. */
function moveTo(row: Row, state: State, turn: string | null = null): NextRow {
  const next = copyOf(row);
  next.token = newToken();
  next.state = state;
  next.job = null;
  next.lease = null;
  next.reason = null;
  next.turn = row.ties?.line === undefined ? null : turn;
  return next;
}

function putBack(row: Row, at: number): NextRow {
  const next = moveTo(row, awaitsOthers(row.ties) ? 'waiting' : 'scheduled');
  next.shouldRunAt = at;
  return next;
}

function close(row: Row, state: EndState, now: number): NextRow {
  const next = moveTo(row, state);
  next.finishedAt = Math.max(now, row.startedAt ?? 0);
  return next;
}

function interrupt(row: Row, reason: string, now: number): NextRow {
  if (row.policy.onInterrupt === 'retry') return Object.assign(putBack(row, row.shouldRunAt), { reason });
  return failInterrupted(row, `${reason} With onInterrupt: 'fail' it is not started again.`, now);
}

function failInterrupted(row: Row, message: string, now: number): NextRow {
  return addError(close(row, 'failed', now), { name: 'OperantError', code: 'INTERRUPTED', message }, now);
}

function addError(next: NextRow, error: Thrown, now: number): NextRow {
  next.errors = [...next.errors, { ...error, attempt: next.attempts, at: now }].slice(-LIMITS.errorsKept);
  return next;
}
