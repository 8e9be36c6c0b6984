import { perApp, type Runtime } from '../runtime.ts';
import { CRASHES_BEFORE_ALONE } from '../state/transitions.ts';
import { within } from '../time/waiting.ts';

/** How long an operation that crashed before waits on the run of another such. */
const PATIENCE_MS = 1000;
const FIRST_DRAIN_MS = 2000;

/**
 * Finds out which operation kills its process, and shields the rest. Of those that crashed before, one
 * runs at a time. After two crashes an operation runs with nothing beside it.
 */
export class PoisonGate {
  #inside = 0;
  #suspectSince: number | undefined;
  #closed = false;
  #drainMs = FIRST_DRAIN_MS;
  #waiters: (() => void)[] = [];

  /** Lets an operation that never crashed in at once, unless one must run alone. */
  tryEnter(crashes: number): boolean {
    if (crashes > 0 || this.#closed) return false;
    this.#inside++;
    return true;
  }

  /** Resolves to undefined once inside, or to how many milliseconds later the operation had better be tried again. */
  async enter(crashes: number, signal: AbortSignal): Promise<number | undefined> {
    while (crashes === 0 ? this.#closed : this.#suspectSince !== undefined) {
      if (signal.aborted) return 0;
      if (performance.now() - (this.#suspectSince ?? 0) > PATIENCE_MS) return PATIENCE_MS;
      await this.#change();
    }
    if (crashes > 0) this.#suspectSince = performance.now();
    this.#inside++;
    const deferral = crashes >= CRASHES_BEFORE_ALONE ? await this.#drain(signal) : undefined;
    if (deferral === undefined && !signal.aborted) return undefined;
    this.leave(crashes);
    return signal.aborted ? 0 : deferral;
  }

  /**
   * The other runs may be long, or may be waiting for work that this keeps out. So it gives up after a while,
   * and waits twice as long the next time: the operation gets its turn in the end.
   */
  async #drain(signal: AbortSignal): Promise<number | undefined> {
    this.#closed = true;
    const deadline = performance.now() + this.#drainMs;
    while (this.#inside > 1 && !signal.aborted && performance.now() < deadline) await this.#change();
    this.#drainMs = this.#inside > 1 ? this.#drainMs * 2 : FIRST_DRAIN_MS;
    return this.#inside > 1 ? this.#drainMs : undefined;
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

/** Shared by an app's workers, since a crash takes them all. */
export const gateOf: (runtime: Runtime) => PoisonGate = perApp(() => new PoisonGate());
