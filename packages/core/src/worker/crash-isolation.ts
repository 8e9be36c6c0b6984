import { performance } from '../base/async/node-timers.ts';
import { within } from '../base/async/waiting.ts';
import { CRASHES_BEFORE_ALONE } from '../model/endings.ts';

/** A suspect is an operation that has crashed before. Once one has run for this long, the next may start beside it. */
const HEAD_START_MS = 2000;
/** An operation waits this long to be let in, and is then given back for as long. */
const WAIT_MS = 1000;
const FIRST_DRAIN_MS = 2000;

/** For an operation that was given back. */
export function reasonToWait(crashes: number): string {
  if (crashes >= CRASHES_BEFORE_ALONE)
    return 'Its process has crashed twice during its run, so it waits until a worker can run it with nothing beside it.';
  return 'After a crash, its worker is running the operations that were cut off one by one, to find the cause.';
}

/**
 * Finds out which operation kills its process, and shields the rest. Suspects start one at a time, so that a quick crash takes
 * no other with it. After two crashes an operation runs with nothing beside it. Every run enters before its claim, and leaves after its ending.
 */
export class CrashIsolation {
  #inside = 0;
  #suspects = 0;
  /** When the latest of them entered. */
  #suspectSince = 0;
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
    const mustWait = (): boolean =>
      this.#isExclusive ||
      (crashes > 0 && this.#suspects > 0 && performance.now() - this.#suspectSince < HEAD_START_MS);
    while (mustWait()) {
      if (signal.aborted) return 0;
      if (performance.now() - this.#suspectSince > WAIT_MS) return WAIT_MS;
      await this.#change();
    }
    if (crashes > 0) [this.#suspects, this.#suspectSince] = [this.#suspects + 1, performance.now()];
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
    if (crashes > 0) this.#suspects--;
    if (crashes >= CRASHES_BEFORE_ALONE) this.#isExclusive = false;
    if (this.#waiters.length > 0) for (const wake of this.#waiters.splice(0)) wake();
  }

  /** Whether an operation is to run alone. Taking further jobs meanwhile would only keep them from other workers. */
  get isExclusive(): boolean {
    return this.#isExclusive;
  }

  #change(): Promise<boolean> {
    return within(WAIT_MS / 4, new Promise<void>((resolve) => this.#waiters.push(resolve)));
  }
}
