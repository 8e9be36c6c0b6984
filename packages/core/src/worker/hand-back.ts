/** When a slot gives the rest of its job back, and in what pieces. */

/** A run this long makes the operations behind it wait more than a job of their own would cost. */
export const LONG_RUN_MS = 50;
/** The longest that a job keeps its slot from something more urgent. */
const LONG_HOLD_MS = 1000;
/** How long a piece should take. */
const PIECE_MS = 400;

export interface Holding {
  readonly heldFor: number;
  /** How long the present `run()` has been going. 0 between runs. */
  readonly runningFor: number;
  readonly started: number;
  readonly left: number;
  /** Slots of this worker that found no job to take. */
  readonly idleSlots: number;
}

export function shouldHandBack({ heldFor, runningFor, started, left, idleSlots }: Holding): boolean {
  if (started === 0 || heldFor <= LONG_RUN_MS) return false;
  if (runningFor > LONG_RUN_MS || heldFor > LONG_HOLD_MS) return true;
  return idleSlots > 0 && left > 1 && (heldFor / started) * left > LONG_RUN_MS;
}

/** `pace` is how long one operation of the class takes. There are at least two pieces, and one for each idle slot. */
export function pieceSize(left: number, pace: number, idleSlots: number): number {
  const shared = Math.ceil(left / Math.max(2, idleSlots + 1));
  return Math.max(1, Math.min(shared, Math.floor(PIECE_MS / pace)));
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
