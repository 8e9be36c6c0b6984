/** When a slot gives the rest of its job back, and in what pieces. */

import type { Job } from '../ports/transport.ts';

/** A run this long makes the operations behind it wait more than a job of their own would cost. */
export const LONG_RUN_MS = 50;
/** After this long a slot gives back its job, in case something more urgent is waiting. */
const LONG_HOLD_MS = 1000;
/** Runs quicker than this are bound by the processor, so spreading them over more slots gains nothing. */
const QUICK_RUN_MS = 1;
/** How long a piece should take. */
const PIECE_MS = 800;

export interface JobProgress {
  readonly heldFor: number;
  /** How long the present `run()` has been going. 0 between runs. */
  readonly runningFor: number;
  /** How long a run of the class takes here. Undefined before the first has ended. */
  readonly meanRunMs: number | undefined;
  readonly left: number;
  /** Slots of this worker that found no job to take. */
  readonly idleSlots: number;
  /** How many operations each slot of this worker would have left, if they shared alike. */
  readonly fairShare: number;
  /** Whether another slot was free a moment ago, and found nothing more urgent than this job. */
  readonly othersMadeRoom: boolean;
}

/** Asked only after a job has been held for `LONG_RUN_MS` and has started an operation. */
export function shouldGiveBack({
  heldFor,
  runningFor,
  meanRunMs = 0,
  left,
  idleSlots,
  fairShare,
  othersMadeRoom,
}: JobProgress): boolean {
  if (runningFor > LONG_RUN_MS) return true;
  if (meanRunMs < QUICK_RUN_MS) return heldFor > LONG_HOLD_MS && !othersMadeRoom;
  return (
    heldFor > LONG_HOLD_MS || (idleSlots > 0 && left > Math.max(1, 2 * fairShare) && meanRunMs * left > LONG_RUN_MS)
  );
}

/**
 * How many operations go into each job that is given back. There are at least two such jobs, and one for each idle slot if
 * the runs are slow enough to gain by that. None is smaller than a fair share, which would only make more jobs.
 */
export function pieceSize(left: number, meanRunMs: number, idleSlots: number, fairShare: number): number {
  const pieces = meanRunMs < QUICK_RUN_MS ? 2 : Math.max(2, Math.min(idleSlots + 1, Math.floor(left / fairShare)));
  return Math.max(1, Math.min(Math.ceil(left / pieces), Math.floor(PIECE_MS / meanRunMs)));
}

/** When a slot of the worker was last free, and what it took then. While slots keep coming free, none need give back its job. */
export class SlotTurnover {
  readonly #lastTaken = new Map<string, number>();
  #roomAt = -Infinity;

  /** A slot is free, or is about to be. */
  madeRoom(now: number): void {
    this.#roomAt = now;
  }

  took({ queue, priority }: Pick<Job, 'queue' | 'priority'>): void {
    this.#lastTaken.set(queue, priority);
  }

  othersMadeRoom({ queue, priority }: Pick<Job, 'queue' | 'priority'>, now: number): boolean {
    return now - this.#roomAt < LONG_HOLD_MS / 2 && (this.#lastTaken.get(queue) ?? priority) <= priority;
  }
}
