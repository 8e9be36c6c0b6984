/**
 * A run may await something of its own beside a wait, such as a query outside any step. That cannot be seen, so the run
 * can be suspended too early, and the code behind the query then finds its attempt over. If that happens, the operation is
 * resumed, and from then on its runs wait for long enough before they are suspended.
 */

import { sleep } from '../../../base/async/waiting.ts';
import { formatDuration } from '../../../base/time/duration.ts';
import { withRetries } from '../../../commit/retries.ts';
import type { Decide } from '../../../commit/row-update.ts';
import type { RunHandle } from '../../../execution/run-handle.ts';
import { resume } from '../../../model/moves.ts';
import type { Row } from '../../../model/row.ts';
import { hasEnded, waitOf } from '../../../model/row.ts';
import { isSameRun, withFeatureState } from '../../../model/transitions.ts';
import type { WorkflowState } from '../journal/state.ts';
import { workflowStateOf } from '../journal/state.ts';

/** After an answer, the code that got it may be at work or may await the other waits. It gets this long to show which. */
const AFTER_AN_ANSWER_MS = 50;
const LONGEST_MS = 30_000;
const ENDING_POLL_MS = 20;

/** How long a run must have been quiet before it is suspended. */
export function suspendDelayOf(row: Row, isAfterAnswer: boolean): number {
  return workflowStateOf(row).suspendDelay ?? (isAfterAnswer ? AFTER_AN_ANSWER_MS : 0);
}

/** For a run whose code went on `quietMs` after it had last been heard of. Never rejects. */
export async function resumeWithLongerDelay(
  { store, row: suspended, retries, logger }: RunHandle,
  quietMs: number,
): Promise<void> {
  if (quietMs > LONGEST_MS)
    return logger.warn(
      `Its run() went on ${formatDuration(quietMs)} after it was suspended. Put what it awaited beside the wait into a step.`,
    );
  const delay: WorkflowState = { suspendDelay: Math.ceil(2 * quietMs + AFTER_AN_ANSWER_MS) };
  const decide: Decide = (row) => {
    const hasGoneOn = row.attempts !== suspended.attempts && !row.features?.diverged;
    if (row.position !== suspended.position || hasGoneOn || hasEnded(row.state)) return undefined;
    return withFeatureState(waitOf(row) ? resume(row, store.clock.now()) : row, delay);
  };
  try {
    for (;;) {
      const row = await withRetries(retries, () => store.readOne(suspended.id));
      if (!isSameRun(row, suspended)) return void (row && (await store.update(row, decide, retries)));
      await sleep(ENDING_POLL_MS);
    }
  } catch {
    logger.warn(
      'Its run() went on after it was suspended, and the store could not be told. It goes on when its wait is over.',
    );
  }
}
