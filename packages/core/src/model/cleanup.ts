/**
 * The cleanup of an operation is its undos and then its `onFailure`. It is done by further attempts of the operation itself,
 * which ends only afterwards. So it survives crashes as any work does, and until it is over the operation keeps its key,
 * and its parent and dependants wait.
 *
 * Each undo, and `onFailure`, is a task. During the cleanup, `failures` and `crashes` count for the present task.
 */

import { defined } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import type { Moment } from '../base/time/when.ts';
import { timeOf } from '../base/time/when.ts';
import { clip } from '../base/values/text.ts';
import { backoffAfter } from './backoff.ts';
import type { Ending } from './endings.ts';
import { CRASHES_BEFORE_ALONE } from './endings.ts';
import type { Cleanup } from './feature-state.ts';
import {
  moveTo,
  nextRound,
  postpone,
  putBack,
  resume,
  set,
  unclaim,
  withoutDeadline,
  withoutRunState,
} from './moves.ts';
import type { NextRow } from './next-row.ts';
import { revise } from './next-row.ts';
import type { Row } from './row.ts';
import { endingAs, hasEnded, owesUndos, waitOf } from './row.ts';
import { withFeatureState } from './transitions.ts';

const LEAST_TRIES = 10;

export function cleanupTries({ policy }: Row): number {
  return Math.max(policy.tries, LEAST_TRIES);
}

/** `ended` is the row as it would be with no cleanup. */
export function beginCleanup(ended: Row, now: number, own: Partial<Cleanup> = {}): Row {
  const outcome = ended.state === 'failed' ? 'failed' : 'canceled';
  const cleanup: Cleanup = { outcome, reason: ended.reason ?? undefined, ...own };
  const features = { ...withoutRunState(withoutDeadline(ended.features)), cleanup };
  return resume(revise(ended, { features, failures: 0, crashes: 0, finishedAt: null }), now);
}

/** For an operation that has ended with undos that were given up. It does not call `onFailure` again. */
export function undoAgain(row: Row, now: number): Row | undefined {
  if (!owesUndos(row)) return undefined;
  const reason = row.features?.ownReason;
  return beginCleanup(revise(row, { features: nextRound(row.features) }), now, { reason, skipsOnFailure: true });
}

export function noteUndoneByHand(row: Row, now: number): Row | undefined {
  const next = undoAgain(row, now);
  return next && nextCleanupTask(next, { isByHand: true });
}

/** For `app.retry(id, { from })`, on an operation that has ended or has diverged. `to` is the index of the first event to take out. */
export function rewind(row: Row, to: number, now: number): Row | undefined {
  const { state, features } = row;
  if (!hasEnded(state) && !features?.diverged) return undefined;
  const hasBegun = hasEnded(state) ? undefined : features?.hasBegun;
  const ended = revise(row, { result: null, reason: null, features: { ...nextRound(features), hasBegun } });
  const reason = state === 'failed' ? undefined : 'It could not be run again.';
  return beginCleanup(ended, now, { rewindTo: to, skipsOnFailure: true, reason });
}

/** An undo that is owed may have taken effect, so a retry cannot build on its step. It does those undos first. */
export function retryAfterUndos(row: Row, now: number): Row | undefined {
  const rewound = owesUndos(row) ? rewind(row, 0, now) : undefined;
  return rewound && nextCleanupTask(rewound, { keepsJournal: true });
}

/** For `app.proceed`: the next attempt frees the code from the entries that the journal has now. */
export function proceed(row: Row, now: number): Row | undefined {
  if (!row.features?.diverged || hasEnded(row.state)) return undefined;
  return withFeatureState(waitOf(row) ? resume(row, now) : row, { isWaived: true });
}

/** Each task has all the tries. */
export function nextCleanupTask(row: Row, changes: Partial<Cleanup> = {}): Row {
  const cleanup = { ...defined(row.features?.cleanup), error: undefined, ...changes };
  return revise(withFeatureState(row, { cleanup }), { failures: 0, crashes: 0 });
}

/** Begins the part of a reason that tells of tasks that were given up. */
export const GAVE_UP = 'Its cleanup is incomplete.';

/** The errors of tasks are not added to the row's, so that its last error stays the one that it failed with. */
export function endCleanupAttempt(row: Row, cleanup: Cleanup, ending: Ending, now: number, random: () => number): Row {
  const tries = cleanupTries(row);
  // The next attempt gives up a task whose tries are spent, so there is nothing to wait for.
  const failTask = (error: string, failures: number, until?: Moment): NextRow =>
    set<'failures' | 'features'>(
      failures < tries
        ? putBack(row, until ? timeOf(until, now) : now + backoffAfter(row.policy, failures, random()))
        : resume(row, now),
      { failures, features: { ...row.features, cleanup: { ...cleanup, error: clip(error, LIMITS.logLength) } } },
    );
  switch (ending.kind) {
    case 'finished':
      return finishCleanup(row, cleanup, Math.max(now, row.startedAt ?? 0));
    case 'threw':
      return failTask(ending.error.message, row.failures + 1, ending.until);
    case 'failed':
      return failTask(ending.error.message, tries);
    case 'canceled':
      return failTask(ending.reason ?? 'cancel() was called.', tries);
    case 'crashed': {
      const isLast = row.crashes >= CRASHES_BEFORE_ALONE;
      const next = failTask('Its process crashed.', isLast ? tries : row.failures + 1);
      return set<'crashes'>(next, { crashes: isLast ? 0 : row.crashes + 1 });
    }
    case 'postponed':
      return postpone(row, ending, now);
    case 'interrupted':
      return resume(row, now);
    case 'unstarted':
      return unclaim(row);
  }
}

function finishCleanup(row: Row, { outcome, reason, givenUp, rewindTo }: Cleanup, finishedAt: number): Row {
  const features = { ...withoutRunState(row.features), cleanup: undefined, ownReason: givenUp && reason };
  if (rewindTo !== undefined && !givenUp)
    return set<'features' | 'failures' | 'crashes'>(resume(revise(row, { features }), finishedAt), {
      features,
      failures: 0,
      crashes: 0,
    });
  const sentences = [reason, givenUp && `${GAVE_UP} ${givenUp}`].filter(Boolean);
  const next =
    outcome === 'failed'
      ? moveTo(row, { state: 'failed', finishedAt, errors: row.errors, errorCount: row.errorCount })
      : moveTo(row, { state: 'canceled', finishedAt, reason: null });
  return set<'reason' | 'features'>(next, {
    reason: sentences.join(' ') || null,
    features,
  });
}

/** What the record says while the cleanup goes on. */
export function describeCleanup(row: Row, { error, givenUp, keepsJournal }: Cleanup): string {
  const task = row.features?.undos ? 'its steps are being undone' : 'onFailure() is being called';
  const trouble = error && `Try ${Math.min(row.failures, cleanupTries(row))} of ${cleanupTries(row)} failed: ${error}`;
  const waiting = row.state === 'waiting' && row.reason;
  const cause = endingAs(row) === 'failed' ? 'has failed' : 'was canceled';
  const restart = keepsJournal ? 'It does the undos that it owes, and then runs again.' : 'It is being rewound.';
  return [endingAs(row) ? `It ${cause}, and ${task}.` : restart, waiting, givenUp, trouble].filter(Boolean).join(' ');
}
