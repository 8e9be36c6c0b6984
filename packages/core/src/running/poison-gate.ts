import { CRASHES_BEFORE_ALONE } from '../state/transitions.ts';
import { within } from '../time/waiting.ts';

/** How long an operation that crashed before waits on the run of another such. */
const PATIENCE_MS = 1000;

/**
 * Finds out which operation kills its process, and shields the rest. Of those that crashed before, one
 * runs at a time. After two crashes an operation runs with nothing beside it.
 */
export class PoisonGate {
  #inside = 0;
  #suspectSince: number | undefined;
  #closed = false;
  #waiters: (() => void)[] = [];

  /** Lets an operation that never crashed in at once, unless one must run alone. */
  tryEnter(crashes: number): boolean {
    if (crashes > 0 || this.#closed) return false;
    this.#inside++;
    return true;
  }

  /** Resolves to false if the operation had better be tried later or elsewhere. */
  async enter(crashes: number, signal: AbortSignal): Promise<boolean> {
    while (crashes === 0 ? this.#closed : this.#suspectSince !== undefined) {
      if (signal.aborted || performance.now() - (this.#suspectSince ?? 0) > PATIENCE_MS) return false;
      await this.#change();
    }
    if (crashes > 0) this.#suspectSince = performance.now();
    if (crashes >= CRASHES_BEFORE_ALONE) {
      this.#closed = true;
      while (this.#inside > 0 && !signal.aborted) await this.#change();
    }
    this.#inside++;
    if (!signal.aborted) return true;
    this.leave(crashes);
    return false;
  }

  leave(crashes: number): void {
    this.#inside--;
    if (crashes > 0) {
      this.#suspectSince = undefined;
      this.#closed = false;
    }
    if (this.#waiters.length > 0) for (const wake of this.#waiters.splice(0)) wake();
  }

  /** While closed, taking further jobs would only keep them from other workers. */
  get closed(): boolean {
    return this.#closed;
  }

  #change(): Promise<boolean> {
    return within(PATIENCE_MS / 4, new Promise<void>((resolve) => this.#waiters.push(resolve)));
  }
}
