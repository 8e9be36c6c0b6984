/**
 * The state machine. Each function gives the row that follows, without the old token, and writes nothing.
 * A function gives undefined if its transition does not apply to the row's present state.
 */

import { LIMITS } from '../base/limits.ts';
import { type Moment, timeOf } from '../base/time/when.ts';
import type { Thrown } from '../base/values/thrown.ts';
import { backoffAfter } from './backoff.ts';
import type { Ending } from './endings.ts';
import { type FeatureState, isBlocked, WAITLISTED } from './feature-state.ts';
import { newId, newToken, UNSENT } from './ids.ts';
import { type NextRow, newRow, revise, rowOf } from './next-row.ts';
import type { Policy } from './policy.ts';
import type { StoredLog } from './row.ts';
import { hasEnded, PENDING, type Row, type State, waitlistOf } from './row.ts';

/** From this many crashes on, an operation runs with nothing beside it. One more crash fails it. */
export const CRASHES_BEFORE_ALONE = 2;

/** What a producer decides about a new operation. A feature may add members that it needs while storing it. */
export interface Draft {
  /** Undefined unless the user chose one. */
  readonly id: string | undefined;
  readonly policy: Policy;
  /** Encoded. */
  readonly payload: string;
  /** What `payload` encodes, if the producer still has that. */
  readonly value?: unknown;
  readonly tags: readonly string[];
  readonly when: Moment;
  readonly features: FeatureState | null;
}

type Entering<Entered extends State, Field extends keyof Row> = { readonly state: Entered } & Pick<Row, Field>;

/** The fields that a transition must set, by the state that it enters. Leaving one out is a type error. */
type Move =
  | Entering<'scheduled' | 'waiting' | 'held', 'shouldRunAt' | 'permit' | 'reason'>
  | Entering<'queued', 'job' | 'queuedAt' | 'permit'>
  | Entering<'running', 'lease' | 'startedAt' | 'attempts' | 'progress' | 'permit' | 'features'>
  | Entering<'finished', 'finishedAt' | 'result' | 'reason'>
  | Entering<'failed', 'finishedAt' | 'errors' | 'errorCount'>
  | Entering<'canceled', 'finishedAt' | 'reason'>;

/** What belongs to the state that a row leaves is cleared, unless the move sets it again. */
function moveTo(row: Row, move: Move): NextRow {
  const next = rowOf(row);
  next.token = UNSENT;
  next.job = next.lease = next.permit = next.reason = null;
  return Object.assign(next, move);
}

export function create(draft: Draft, now: number, trace: string | null = null): Row {
  const position = newId(now);
  const shouldRunAt = timeOf(draft.when, now);
  const { id = position, policy, payload, tags } = draft;
  const row = newRow({ id, token: newToken(), policy, position, payload, tags, trace, createdAt: now, shouldRunAt });
  row.features = withDeadline(draft.features, shouldRunAt);
  return row;
}

/** An operation with a waitlist joins it, unless it is given a permit. */
export function enqueue(row: Row, job: string, now: number, permit: string | null = waitlisted(row)): Row {
  return moveTo(row, { state: 'queued', job, queuedAt: now, permit });
}

/** For a queued operation whose hook has been called, and for which there is no permit yet. */
export function joinWaitlist(row: Row): Row {
  return moveTo(row, { state: 'waiting', shouldRunAt: row.shouldRunAt, permit: waitlisted(row), reason: null });
}

/** For an operation whose job the transport lost. It keeps its time, and so its position in the order. */
export function unqueue(row: Row): Row {
  return moveTo(row, { state: 'scheduled', shouldRunAt: row.shouldRunAt, permit: waitlisted(row), reason: null });
}

/** The store queues due rows before the Operator sees them. One that the Operator then turns away must not look as if it had been queued. */
export function asNeverQueued(row: Row): Row {
  return row.startedAt === null ? revise(row, { queuedAt: null }) : row;
}

export function isQueuedIn(row: Row | undefined, job: string): row is Row {
  return row?.state === 'queued' && row.job === job;
}

export function claim(row: Row, job: string, lease: string, now: number): Row | undefined {
  if (!isQueuedIn(row, job)) return undefined;
  return moveTo(row, {
    state: 'running',
    lease,
    // The Operator's reading of the store's clock can be a little ahead of the worker's.
    startedAt: Math.max(now, row.queuedAt ?? 0),
    attempts: row.attempts + 1,
    progress: null,
    permit: row.permit,
    features: withoutDeadline(row.features),
  });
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

/** `random` gives a number from 0 to 1, for the jitter of a backoff. */
export function end(row: Row, ending: Ending, now: number, random: () => number = Math.random): Row {
  const finishedAt = Math.max(now, row.startedAt ?? 0);
  switch (ending.kind) {
    case 'finished':
      return moveTo(row, { state: 'finished', finishedAt, result: ending.result, reason: ending.reason });
    case 'threw':
    case 'failed': {
      const [failures, history] = [row.failures + 1, withError(row, ending.error, now)];
      const next =
        ending.kind === 'threw' && failures < row.policy.tries
          ? putBack(row, now + backoffAfter(row.policy, failures, random()))
          : moveTo(row, { state: 'failed', finishedAt, ...history });
      return set<'failures' | 'errors' | 'errorCount'>(next, { failures, ...history });
    }
    case 'canceled':
      return moveTo(row, { state: 'canceled', finishedAt, reason: ending.reason });
    case 'postponed':
      return putBack(row, timeOf(ending.until, now), ending.reason);
    case 'interrupted':
      return interrupt(row, 'Its worker shut down during the run.', now);
    case 'unstarted':
      return set<'attempts'>(unqueue(row), { attempts: row.attempts - 1 });
    case 'crashed': {
      const next =
        row.crashes < CRASHES_BEFORE_ALONE
          ? interrupt(row, 'Its worker crashed or lost contact during the run.', now)
          : failInterrupted(row, 'Its process crashed three times, the last time with nothing else running.', now);
      return set<'crashes'>(next, { crashes: row.crashes + 1 });
    }
  }
}

/** For an operation that may not start. If the ending puts it back, it falls due after `passTime`, so that one pass does not meet it twice. */
export function refuse(row: Row, ending: Ending, now: number, passTime: number): Row {
  const next = end(row, ending, now);
  return next.state === 'scheduled' && next.shouldRunAt <= passTime
    ? revise(next, { shouldRunAt: passTime + 1 })
    : next;
}

export function cancel(row: Row, now: number): Row | undefined {
  return hasEnded(row.state) ? undefined : end(row, { kind: 'canceled', reason: null }, now);
}

/** Starts afresh with all its tries, and no deadline. Its errors stay, as history. */
export function retry(row: Row, now: number): Row | undefined {
  if (row.state !== 'failed' && row.state !== 'canceled') return undefined;
  return set<'failures' | 'crashes' | 'finishedAt' | 'features'>(putBack(row, now), {
    failures: 0,
    crashes: 0,
    finishedAt: null,
    features: row.features && { ...withoutDeadline(row.features), spared: undefined },
  });
}

/** A held operation stays held. */
export function reschedule(row: Row, at: number): Row | undefined {
  if (!PENDING.includes(row.state)) return undefined;
  const next =
    row.state === 'held'
      ? moveTo(row, { state: 'held', shouldRunAt: at, permit: null, reason: null })
      : putBack(row, at);
  return set<'features'>(next, { features: withDeadline(row.features, at) });
}

/** Keeps an operation that has not started from running. It keeps its time. */
export function hold(row: Row): Row | undefined {
  if (!PENDING.includes(row.state) || row.state === 'held') return undefined;
  return moveTo(row, { state: 'held', shouldRunAt: row.shouldRunAt, permit: null, reason: null });
}

export function unhold(row: Row): Row | undefined {
  return row.state === 'held' ? putBack(row, row.shouldRunAt) : undefined;
}

/** Changes what is noted on an operation, and leaves it in its state. */
export function annotate(row: Row, notes: Partial<Pick<Row, 'progress' | 'reason'>>): Row {
  return revise(row, { token: UNSENT, ...notes });
}

/** Adds log lines, and leaves the operation in its state. */
export function appendLogs(row: Row, lines: readonly StoredLog[]): Row {
  const logs = [...row.logs, ...lines].slice(-LIMITS.logsKept);
  return revise(row, { token: UNSENT, logs, logCount: row.logCount + lines.length });
}

/** Changes only the token. If that write applies, the row was still as it was last seen. */
export function touch(row: Row): Row {
  return revise(row, { token: UNSENT });
}

/** Changes these keys of an operation's feature state, and leaves the operation in its state. */
export function withFeatureState<Own extends FeatureState>(row: Row, changes: Own): Row {
  return revise(row, { token: UNSENT, features: row.features ? { ...row.features, ...changes } : changes });
}

/** Sets further fields of a row that a move has just made. The type argument names the fields that must be given. */
function set<Field extends keyof Row>(next: NextRow, fields: Pick<Row, Field>): Row {
  return Object.assign(next, fields);
}

function waitlisted(row: Row): string | null {
  return waitlistOf(row) === undefined ? null : WAITLISTED;
}

function withDeadline(features: FeatureState | null, due: number): FeatureState | null {
  return features?.expires ? { ...features, deadline: timeOf(features.expires, due) } : features;
}

function withoutDeadline(features: FeatureState | null): FeatureState | null {
  return features?.expires ? { ...features, expires: undefined, deadline: undefined } : features;
}

function putBack(row: Row, shouldRunAt: number, reason: string | null = null): NextRow {
  return moveTo(row, { state: isBlocked(row.features) ? 'waiting' : 'scheduled', shouldRunAt, permit: null, reason });
}

function interrupt(row: Row, reason: string, now: number): NextRow {
  if (row.policy.onInterrupt === 'retry') return putBack(row, row.shouldRunAt, reason);
  return failInterrupted(row, `${reason} With onInterrupt: 'fail' it is not started again.`, now);
}

function failInterrupted(row: Row, message: string, now: number): NextRow {
  const history = withError(row, { name: 'OperantError', code: 'INTERRUPTED', message }, now);
  return moveTo(row, { state: 'failed', finishedAt: Math.max(now, row.startedAt ?? 0), ...history });
}

function withError(row: Row, error: Thrown, now: number): Pick<Row, 'errors' | 'errorCount'> {
  const errors = [...row.errors, { ...error, attempt: row.attempts, at: now }].slice(-LIMITS.errorsKept);
  return { errors, errorCount: row.errorCount + 1 };
}
