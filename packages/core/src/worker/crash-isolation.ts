import { performance } from '../base/async/node-timers.ts';
import { within } from '../base/async/waiting.ts';
import { CRASHES_BEFORE_ALONE } from '../model/endings.ts';

/** A suspect is an operation that has crashed before. One waits this long for the run of another, and is then given back. */
const SUSPECT_WAIT_MS = 1000;
const FIRST_DRAIN_MS = 2000;

/**
 * Finds out which operation kills its process, and shields the rest. Only one suspect runs
 * at a time. After two crashes an operation runs with nothing beside it. Every run enters before its claim, and leaves after its ending.
 */
export class CrashIsolation {
  #inside = 0;
  #suspectSince: number | undefined;
  #isExclusive = false;
  #drainMs = FIRST_DRAIN_MS;
  #waiters: (() => void)[] = [];

  /** Lets an operation that never crashed in at once, unless one must run alone. */
  tryEnter(crashes: number): boolean {
    if (crashes > 0 || this.#isExclusive) return false;
    this.#inside++;
    return true;
  }

  /** Resolves to undefined once inside, or to how many milliseconds later the operation had better be tried again. */
  async enter(crashes: number, signal: AbortSignal): Promise<number | undefined> {
    while (crashes === 0 ? this.#isExclusive : this.#suspectSince !== undefined) {
      if (signal.aborted) return 0;
      if (performance.now() - (this.#suspectSince ?? 0) > SUSPECT_WAIT_MS) return SUSPECT_WAIT_MS;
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
   * Waits for all other runs to end. They may be long, or may be waiting for work that this keeps out. So it gives up after
   * a while, and waits twice as long the next time, which lets the suspect run in the end.
   */
  async #drain(signal: AbortSignal): Promise<number | undefined> {
    this.#isExclusive = true;
    const deadline = performance.now() + this.#drainMs;
    while (this.#inside > 1 && !signal.aborted && performance.now() < deadline) await this.#change();
    this.#drainMs = this.#inside > 1 ? this.#drainMs * 2 : FIRST_DRAIN_MS;
    return this.#inside > 1 ? this.#drainMs : undefined;
  }

  leave(crashes: number): void {
    this.#inside--;
    if (crashes > 0) {
      this.#suspectSince = undefined;
      this.#isExclusive = false;
    }
    if (this.#waiters.length > 0) for (const wake of this.#waiters.splice(0)) wake();
  }

  /** Whether an operation is to run alone. Taking further jobs meanwhile would only keep them from other workers. */
  get isExclusive(): boolean {
    return this.#isExclusive;
  }

  #change(): Promise<boolean> {
    return within(SUSPECT_WAIT_MS / 4, new Promise<void>((resolve) => this.#waiters.push(resolve)));
  }
}
