import { sortBy } from 'es-toolkit';
import type { Eventual } from '../../../base/async/eventual.ts';
import { allOf } from '../../../base/async/eventual.ts';
import { defined } from '../../../base/errors.ts';
import type { Request } from './request.ts';
import type { WaitPart } from './suspend.ts';

/** While steps are under way beside a wait, the run looks this often whether the wait is over. */
export const CHECK_MS = 250;

/** A wait that is not known to be over. */
export interface Waiter {
  readonly request: Request;
  check(now: number): Eventual<Ready | undefined>;
  describe(): WaitPart;
}

/** A wait that is over. */
export interface Ready {
  /** When it came to be over, by which waits that are found over together are put in order. */
  readonly at: number;
  /** For a message, its place in the inbox, which decides between those of one millisecond. */
  readonly index?: number;
  /** Set if `run()` must first have had every earlier answer, since those may close it. */
  readonly isAlone?: boolean;
  /** Answers its request, and gives true. With false it stays open, and is checked again. */
  end(): Eventual<boolean>;
}

/** The open waits of one call of `run()`. */
export class Waits {
  readonly #open = new Set<Waiter>();

  get wanted(): Waiter[] {
    return [...this.#open].filter(({ request }) => request.isWanted);
  }

  get isEmpty(): boolean {
    return this.#open.size === 0;
  }

  add(waiter: Waiter): void {
    this.#open.add(waiter);
  }

  /** Ends the waits that are over, oldest first. Resolves to whether it found any. */
  async endWhatIsOver(now: number): Promise<boolean> {
    const { wanted } = this;
    const found = await allOf(wanted.map((waiter) => waiter.check(now)));
    const over = sortBy(
      found.flatMap((ready, index) => (ready ? [{ ready, waiter: defined(wanted[index]) }] : [])),
      [({ ready }) => ready.at, ({ ready }) => ready.index ?? 0],
    );
    const alone = over.findIndex(({ ready }) => ready.isAlone);
    for (const { ready, waiter } of over.slice(0, alone < 0 ? undefined : Math.max(alone, 1)))
      if (await ready.end()) this.#open.delete(waiter);
    return over.length > 0;
  }

  rejectAll(error: unknown): void {
    for (const { request } of this.#open) request.reject(error);
    this.#open.clear();
  }
}
