/** The parts of which `transitions.ts`, `end.ts` and `cleanup.ts` build the rows that follow. */

import { timeOf } from '../base/time/when.ts';
import type { Postponed } from './endings.ts';
import type { FeatureState } from './feature-state.ts';
import { isBlocked } from './feature-state.ts';
import { UNSENT } from './ids.ts';
import type { NextRow } from './next-row.ts';
import { rowOf } from './next-row.ts';
import type { Row, State } from './row.ts';

type Entering<Entered extends State, Field extends keyof Row> = { readonly state: Entered } & Pick<Row, Field>;

/** The fields that a transition must set, by the state that it enters. Leaving one out is a type error. */
type Move =
  | Entering<'scheduled' | 'waiting' | 'held', 'shouldRunAt' | 'reasonCode' | 'reason'>
  | Entering<'queued', 'job' | 'queuedAt'>
  | Entering<'running', 'lease' | 'startedAt' | 'attempts' | 'progress' | 'features'>
  | Entering<'finished', 'finishedAt' | 'result' | 'reason'>
  | Entering<'failed', 'finishedAt' | 'errors' | 'errorCount'>
  | Entering<'canceled', 'finishedAt' | 'reason'>;

/** What belongs to the state that a row leaves is cleared, unless the move sets it again. */
export function moveTo(row: Row, move: Move): NextRow {
  const next = rowOf(row);
  next.token = UNSENT;
  next.job = next.lease = next.reasonCode = next.reason = null;
  return Object.assign(next, move);
}

/** Sets further fields of a row that a move has just made. The type argument names the fields that must be given. */
export function set<Field extends keyof Row>(next: NextRow, fields: Pick<Row, Field>): NextRow {
  return Object.assign(next, fields);
}

export function withoutDeadline(features: FeatureState | null): FeatureState | null {
  return features?.expires ? { ...features, expires: undefined, deadline: undefined } : features;
}

export function putBack(row: Row, shouldRunAt: number, reason: string | null = null): NextRow {
  return moveTo(row, {
    state: isBlocked(row.features) ? 'waiting' : 'scheduled',
    shouldRunAt,
    reasonCode: null,
    reason,
  });
}

/** For an operation whose job the transport lost. It keeps its time, and so its position in the order. */
export function unqueue(row: Row): NextRow {
  return moveTo(row, { state: 'scheduled', shouldRunAt: row.shouldRunAt, reasonCode: null, reason: null });
}

/** Makes an operation due at once, in the lane that need not wait for the pass of an Operator on a cron. */
export function resume(row: Row, now: number): NextRow {
  if (isBlocked(row.features)) return putBack(row, now);
  return moveTo(row, { state: 'scheduled', shouldRunAt: now, reasonCode: 'resumed', reason: null });
}

/** For an attempt that was postponed, or whose run waits. */
export function postpone(row: Row, { until, reason, wait, diverged, isResumed }: Postponed, now: number): NextRow {
  if (isResumed && !wait) return resume(row, now);
  if (!wait) return putBack(row, timeOf(until, now), reason);
  // A message that was stored after the run last looked found no wait to end.
  const hasNewMessage = !!wait.messages && (row.features?.inbox?.length ?? 0) > wait.messages.seen;
  const next =
    hasNewMessage || row.features?.isWaived
      ? resume(row, now)
      : moveTo(row, { state: 'waiting', shouldRunAt: wait.until ?? now, reasonCode: null, reason: reason ?? null });
  // A run that gets as far as a wait has outlived whatever crashed it, and a long workflow must not add up its crashes.
  return set<'features' | 'crashes'>(next, { features: { ...row.features, wait, diverged }, crashes: 0 });
}

/** For an attempt that was claimed and never begun. */
export function unclaim(row: Row): Row {
  return set<'attempts'>(unqueue(row), { attempts: row.attempts - 1 });
}

/** For an operation that has ended, and that a person sets going again. */
export function nextRound(features: FeatureState | null): FeatureState {
  const round = features?.steps && (features.round ?? 0) + 1;
  return {
    ...features,
    spared: undefined,
    duplicateOf: undefined,
    hasBegun: undefined,
    round,
    isRetried: features?.steps && true,
  };
}

/** Without what belongs to a run that is waiting or being canceled. */
export function withoutRunState(features: FeatureState | null): FeatureState {
  return {
    ...features,
    wait: undefined,
    diverged: undefined,
    isWaived: undefined,
    isCanceling: undefined,
    cancelReason: undefined,
  };
}
