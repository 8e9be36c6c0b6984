/** When a slot gives the rest of its job back, and in what pieces. */
import type { Job } from '../transport/contract.ts';

/** A run this long makes the operations behind it wait more than a job of their own would cost. */
export const LONG_RUN_MS = 50;
/** After this long, a job gives way to whatever else may be waiting. */
const LONG_HOLD_MS = 1000;
/** Runs quicker than this are bound by the processor, so spreading them over more slots gains nothing. */
const QUICK_RUN_MS = 1;
/** How long a piece should take. */
const PIECE_MS = 800;

export interface Holding {
  readonly heldFor: number;
  /** How long the present `run()` has been going. 0 between runs. */
  readonly runningFor: number;
  /** How long a run of the class takes here. Undefined before the first has ended. */
  readonly pace: number | undefined;
  readonly left: number;
  /** Slots of this worker that found no job to take. */
  readonly idleSlots: number;
  /** How many operations each slot of this worker would have left, if they shared alike. */
  readonly fairShare: number;
  /** Whether another slot has lately made room, and met nothing more urgent than this job. */
  readonly othersGaveWay: boolean;
}

/** Asked only after a job has been held for `LONG_RUN_MS` and has started an operation. */
export function shouldHandBack({
  heldFor,
  runningFor,
  pace = 0,
  left,
  idleSlots,
  fairShare,
  othersGaveWay,
}: Holding): boolean {
  if (runningFor > LONG_RUN_MS) return true;
  if (pace < QUICK_RUN_MS) return heldFor > LONG_HOLD_MS && !othersGaveWay;
  return heldFor > LONG_HOLD_MS || (idleSlots > 0 && left > Math.max(1, 2 * fairShare) && pace * left > LONG_RUN_MS);
}

/** There are at least two pieces, and one for each idle slot if the runs are slow enough to gain by that. Pieces below a fair share would only be more jobs. */
export function pieceSize(left: number, pace: number, idleSlots: number, fairShare: number): number {
  const pieces = pace < QUICK_RUN_MS ? 2 : Math.max(2, Math.min(idleSlots + 1, Math.floor(left / fairShare)));
  return Math.max(1, Math.min(Math.ceil(left / pieces), Math.floor(PIECE_MS / pace)));
}

/** What the slots of a worker have lately seen of its queues. */
export class Turnover {
  readonly #lastTaken = new Map<string, number>();
  #roomAt = -Infinity;

  /** A slot is free, or is about to be. */
  madeRoom(now: number): void {
    this.#roomAt = now;
  }

  took({ queue, priority }: Pick<Job, 'queue' | 'priority'>): void {
    this.#lastTaken.set(queue, priority);
  }

  othersGaveWay({ queue, priority }: Pick<Job, 'queue' | 'priority'>, now: number): boolean {
    return now - this.#roomAt < LONG_HOLD_MS / 2 && (this.#lastTaken.get(queue) ?? priority) <= priority;
  }
}

/** How long each class takes to run here, as a moving average. */
export class Paces {
  readonly #byName = new Map<string, { runs: number; mean: number }>();

  note(name: string, ms: number): void {
    const pace = this.#byName.get(name);
    if (!pace) this.#byName.set(name, { runs: 1, mean: ms });
    else pace.mean += (ms - pace.mean) / Math.min(++pace.runs, 200);
  }

  of(name: string): number | undefined {
    return this.#byName.get(name)?.mean;
  }

  get slow(): string[] {
    return [...this.#byName].filter(([, { mean }]) => mean > LONG_RUN_MS).map(([name]) => name);
  }
}
