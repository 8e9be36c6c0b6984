import { defined } from '../../base/errors.ts';
import { followUp } from '../../commit/follow-ups.ts';
import { WAITLISTED } from '../../model/feature-state.ts';
import { waitlistOf } from '../../model/row.ts';
import { holdsSchedule, holdsTurn } from '../../model/waitlists.ts';
import type { EntryWrite, RowWrite } from '../../ports/store.ts';

/** Compare a group's permits with the rows, and hand on those that are free. `line` is the name of its waitlist. */
export interface ReviewTask {
  readonly task: 'review';
  readonly line: string;
}

export function reviewTask(waitlist: string): EntryWrite {
  return followUp<ReviewTask>({ task: 'review', line: waitlist });
}

/** Whether a write gives up a permit, or removes an operation that was blocking the front of its waitlist. */
export function letsOthersStart({ before, after }: RowWrite): boolean {
  const permit = before?.permit;
  return !!permit && permit !== after?.permit && (permit !== WAITLISTED || before?.state !== 'waiting');
}

/** Whether a write takes an operation out of its ordered group, or ends a tick that held its schedule, which may let the next one start. */
export function givesUpTurn({ before, after }: RowWrite): boolean {
  if (holdsSchedule(before) && !holdsSchedule(after)) return true;
  return holdsTurn(before) && !(holdsTurn(after) && before?.features?.line === after?.features?.line);
}

/**
 * A cancel, hold, reschedule or delete can come from a client, which cannot send the next operation itself. So those
 * leave a task for an Operator. The limiter's own moves and the endings of runs need none, since the limiter hears of them.
 */
export function reviewAfterOutsideChange(write: RowWrite): EntryWrite[] {
  const { before, after } = write;
  const limiterHears =
    after?.state === 'queued' ||
    after?.state === 'waiting' ||
    (before?.state === 'running' && after?.state !== 'canceled');
  const mustReview = (!limiterHears && letsOthersStart(write)) || (before?.state !== 'running' && givesUpTurn(write));
  if (!before || !mustReview) return [];
  return [reviewTask(defined(waitlistOf(before)))];
}
