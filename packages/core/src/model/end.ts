/** The part of the state machine that says what an ending makes of an operation. */

import { LIMITS } from '../base/limits.ts';
import { type Moment, timeOf } from '../base/time/when.ts';
import type { Thrown } from '../base/values/thrown.ts';
import { backoffAfter } from './backoff.ts';
import { beginCleanup, endCleanupAttempt } from './cleanup.ts';
import type { Ending } from './endings.ts';
import { CRASHES_BEFORE_ALONE } from './endings.ts';
import { blocksGroup } from './groups.ts';
import { moveTo, postpone, putBack, set, unclaim, withoutRunState } from './moves.ts';
import type { NextRow } from './next-row.ts';
import { revise } from './next-row.ts';
import type { Row, StoredError } from './row.ts';
import { dueSince, endingAs, hasEnded } from './row.ts';
import { withFeatureState } from './transitions.ts';

/**
 * An operation that would fail or be canceled begins its cleanup instead, if it has steps to undo or `hasOnFailure`
 * applies. `random` gives a number from 0 to 1, for the jitter of a backoff.
 */
export function end(
  row: Row,
  ending: Ending,
  now: number,
  hasOnFailure = false,
  random: () => number = Math.random,
): Row {
  const { features } = row;
  if (features?.cleanup) {
    const next = endCleanupAttempt(row, features.cleanup, ending, now, random);
    return (features.cleanup.cancelsAfter && cancel(next, now)) || next;
  }
  const next = endAttempt(
    row,
    features?.isCanceling ? { kind: 'canceled', reason: features.cancelReason ?? null } : ending,
    now,
    random,
  );
  if (
    (next.state === 'failed' && hasOnFailure) ||
    (features?.undos && hasEnded(next.state) && next.state !== 'finished')
  )
    return beginCleanup(withPlaceKept(next, row), now, {
      stopsAtLastUndo: ending.kind === 'crashed' || ('error' in ending && ending.error.code === 'TIMEOUT') || undefined,
    });
  if (!hasEnded(next.state)) return features ? withPlaceKept(next, row, ending) : next;
  return features?.wait || features?.isCanceling ? revise(next, { features: withoutRunState(features) }) : next;
}

/** No other operation of its ordered group runs within a workflow. A tick that waits for a retry lets the next go ahead. */
function withPlaceKept(next: Row, { state, policy, features }: Row, ending?: Ending): Row {
  const isWorkflow = state === 'running' && !!(features?.steps ?? features?.continued);
  const hasBegun = isWorkflow && (!!policy.limit?.order || (!!features?.solo && ending?.kind !== 'threw'));
  return hasBegun === !!features?.hasBegun || !isWorkflow
    ? next
    : revise(next, { features: { ...next.features, hasBegun: hasBegun || undefined } });
}

/** For an operation that may not start. If the ending puts it back, it falls due after `passTime`, so that one pass does not meet it twice. */
export function refuse(row: Row, ending: Ending, now: number, passTime: number, hasOnFailure = false): Row {
  const next = end(row, ending, now, hasOnFailure);
  return next.state === 'scheduled' && next.shouldRunAt <= passTime && next.reasonCode !== 'resumed'
    ? revise(next, { shouldRunAt: passTime + 1 })
    : next;
}

/**
 * A run that has begun a step with an undo keeps its claim, and is only told of the cancel. It can then still store a step
 * that is under way, which would otherwise be done and never undone.
 */
export function cancel(row: Row, now: number, reason: string | null = null): Row | undefined {
  const { state, features } = row;
  if (blocksGroup(row))
    return moveTo(row, {
      state: 'canceled',
      finishedAt: now,
      reason: 'It had failed, and was canceled so that its group goes on.',
    });
  if (features?.cleanup && !endingAs(row))
    return withFeatureState(row, { cleanup: { ...features.cleanup, cancelsAfter: true } });
  if (hasEnded(state) || features?.cleanup) return undefined;
  if (state !== 'running' || features?.undos === undefined) return end(row, { kind: 'canceled', reason }, now);
  return features.isCanceling
    ? undefined
    : withFeatureState(row, { isCanceling: true, cancelReason: reason ?? undefined });
}

function endAttempt(row: Row, ending: Ending, now: number, random: () => number): Row {
  const finishedAt = Math.max(now, row.startedAt ?? 0);
  switch (ending.kind) {
    case 'finished':
      return moveTo(row, { state: 'finished', finishedAt, result: ending.result, reason: ending.reason });
    case 'threw':
    case 'failed': {
      const failures = row.failures + 1;
      const goesOn = ending.kind === 'threw' && failures < row.policy.tries;
      const history = withError(row, goesOn ? ending.error : { ...ending.error, isFinal: true }, now);
      const next = goesOn
        ? putBack(row, retryTime(ending.until, now) ?? now + backoffAfter(row.policy, failures, random()))
        : moveTo(row, { state: 'failed', finishedAt, ...history });
      return set<'failures' | 'errors' | 'errorCount'>(next, { failures, ...history });
    }
    case 'canceled':
      return moveTo(row, { state: 'canceled', finishedAt, reason: ending.reason });
    case 'postponed':
      return postpone(row, ending, now);
    case 'interrupted':
      return interrupt(row, 'Its worker shut down during the run.', now);
    case 'unstarted':
      return unclaim(row);
    case 'crashed': {
      const next =
        row.crashes < CRASHES_BEFORE_ALONE
          ? interrupt(row, 'Its worker crashed or lost contact during the run.', now)
          : failInterrupted(row, 'Its process crashed three times, the last time with nothing else running.', now);
      return set<'crashes'>(next, { crashes: row.crashes + 1 });
    }
  }
}

function interrupt(row: Row, reason: string, now: number): NextRow {
  if (row.policy.onInterrupt === 'retry') return putBack(row, row.shouldRunAt, reason);
  return failInterrupted(row, `${reason} With onInterrupt: 'fail' it is not started again.`, now);
}

function failInterrupted(row: Row, message: string, now: number): NextRow {
  const history = withError(row, { name: 'OperantError', code: 'INTERRUPTED', message, isFinal: true }, now);
  return moveTo(row, { state: 'failed', finishedAt: Math.max(now, row.startedAt ?? 0), ...history });
}

function withError(
  row: Row,
  error: Thrown & Pick<StoredError, 'isFinal'>,
  now: number,
): Pick<Row, 'errors' | 'errorCount'> {
  const began =
    row.state === 'running' && row.startedAt !== null
      ? { startedAt: row.startedAt, waited: row.startedAt - dueSince(row) }
      : {};
  const errors = [...row.errors, { ...error, attempt: row.attempts, ...began, at: now }].slice(-LIMITS.errorsKept);
  return { errors, errorCount: row.errorCount + 1 };
}

/** A time that has passed, as in the `Retry-After` of a server whose clock is behind, would have all the tries spent at once. */
function retryTime(until: Moment | undefined, now: number): number | undefined {
  const time = until && timeOf(until, now);
  return time !== undefined && time >= now ? time : undefined;
}
