/**
 * The state machine. Each function gives the row that follows, without the old token, and writes nothing.
 * A function gives undefined if its transition does not apply to the row's present state. `end.ts` has the endings.
 */

import { LIMITS } from '../base/limits.ts';
import { type Moment, timeOf } from '../base/time/when.ts';
import type { FeatureState } from './feature-state.ts';
import { newId, newToken, UNSENT } from './ids.ts';
import { moveTo, nextRound, putBack, set, withoutDeadline } from './moves.ts';
import { newRow, revise } from './next-row.ts';
import type { Policy } from './policy.ts';
import type { StoredLog } from './row.ts';
import { PENDING, type Row, waitOf } from './row.ts';

/** What a producer decides about a new operation. A feature may add members that it needs while storing it. */
export interface Draft {
  /** Undefined unless the user chose one. */
  readonly id: string | undefined;
  /** Set where the same operation may have to be stored again after a crash. It must be as unique as a fresh id. */
  readonly position?: string;
  readonly policy: Policy;
  /** Encoded. */
  readonly payload: string;
  /** What `payload` encodes, if the producer still has that. */
  readonly value?: unknown;
  readonly tags: readonly string[];
  readonly when: Moment;
  readonly features: FeatureState | null;
}

export function create(draft: Draft, now: number, trace: string | null = null): Row {
  const { position = newId(now) } = draft;
  const shouldRunAt = timeOf(draft.when, now);
  const { id = position, policy, payload, tags } = draft;
  const row = newRow({ id, token: newToken(), policy, position, payload, tags, trace, createdAt: now, shouldRunAt });
  row.features = withDeadline(draft.features, shouldRunAt);
  return row;
}

export function enqueue(row: Row, job: string, now: number): Row {
  return moveTo(row, { state: 'queued', job, queuedAt: now });
}

/** For an operation of a group that is due, and has no permit. */
export function awaitPermit(row: Row, reasonCode: 'permit' | 'hooked' | 'resumed'): Row {
  return moveTo(row, { state: 'waiting', shouldRunAt: row.shouldRunAt, reasonCode, reason: null });
}

/** For a row that has not been stored yet. One that is due waits for its permit from the start, which spares a write. */
export function awaitPermitIfDue(row: Row): Row {
  const isDue = row.features?.lane !== undefined && row.state === 'scheduled' && row.shouldRunAt <= row.createdAt;
  return isDue ? revise(row, { state: 'waiting', reasonCode: 'permit' }) : row;
}

/** The store queues due rows before the Operator sees them. One that the Operator then turns away must not look as if it had been queued. */
export function asNeverQueued(row: Row): Row {
  return row.startedAt === null ? revise(row, { queuedAt: null }) : row;
}

export function isQueuedIn(row: Row | undefined, origin: string): row is Row {
  return row?.state === 'queued' && row.job === origin;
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
    features: withoutDeadline(row.features),
  });
}

/** A row that a take has claimed, as it would be had the take only queued it. */
export function beforeFirstClaim(claimed: Row): Row {
  return revise(claimed, { state: 'queued', lease: null, startedAt: null, attempts: 0 });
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

/** Starts afresh with all its tries, and no deadline. Its errors stay, as history. */
export function retry(row: Row, now: number): Row | undefined {
  if (row.state !== 'failed' && row.state !== 'canceled') return undefined;
  return set<'failures' | 'crashes' | 'finishedAt' | 'features'>(putBack(row, now), {
    failures: 0,
    crashes: 0,
    finishedAt: null,
    features: row.features && nextRound(withoutDeadline(row.features)),
  });
}

/** A held operation stays held. */
export function reschedule(row: Row, at: number): Row | undefined {
  if (!PENDING.includes(row.state)) return undefined;
  const next =
    row.state === 'held'
      ? moveTo(row, { state: 'held', shouldRunAt: at, reasonCode: null, reason: null })
      : putBack(row, at);
  return set<'features'>(next, { features: withDeadline(row.features, at) });
}

/** Keeps an operation that has not started from running. It keeps its time, but a suspended one looks at its waits as soon as it is released. */
export function hold(row: Row): Row | undefined {
  if (!PENDING.includes(row.state) || row.state === 'held') return undefined;
  return moveTo(row, {
    state: 'held',
    shouldRunAt: waitOf(row)?.since ?? row.shouldRunAt,
    reasonCode: null,
    reason: null,
  });
}

/** Stops an operation in any unfinished state, with no cleanup. A running one loses its claim. */
export function halt(row: Row, reason: string): Row {
  return moveTo(row, { state: 'held', shouldRunAt: row.shouldRunAt, reasonCode: null, reason });
}

export function unhold(row: Row): Row | undefined {
  return row.state === 'held' ? putBack(row, row.shouldRunAt) : undefined;
}

/** Changes what is noted on an operation, and leaves it in its state. */
export function annotate(row: Row, notes: Partial<Pick<Row, 'progress' | 'reason' | 'reasonCode'>>): Row {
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

export function withDeadline(features: FeatureState | null, due: number): FeatureState | null {
  return features?.expires ? { ...features, deadline: timeOf(features.expires, due) } : features;
}
