import type { Request, Undoable } from './request.ts';

/**
 * The steps with an undo that gave `run()` an error, such as a timeout, and may have taken effect all the same. `run()` goes on
 * as if they had not, so they are completed and undone, unless it asks for them again.
 */
export class UnsettledSteps {
  readonly #byKey = new Map<string, Request & Undoable>();

  get isEmpty(): boolean {
    return this.#byKey.size === 0;
  }

  add(step: Request & Undoable): void {
    if (step.entry?.owedAt !== undefined) this.#byKey.set(step.key, step);
  }

  onRequest({ key }: Request): void {
    this.#byKey.delete(key);
  }

  /** Rejects if one of them fails. */
  async undoAll(): Promise<void> {
    for (const [key, step] of [...this.#byKey].reverse()) {
      await step.undo();
      this.#byKey.delete(key);
    }
  }
}
