/**
 * A `receive` that has lost a native race must not take a message, which nobody would see. `replay/awaitable.ts` tells that
 * it has lost, unless an async function stands in between or the winner is a promise of the user's. It then looks like a
 * `receive` in a parallel branch. The difference matters only if its name is received again, so that is refused.
 */

import { OperantError, show } from '../../../base/errors.ts';
import type { Request } from '../replay/request.ts';

/** What is known of one call of `receive`. */
export interface ReceiveUse {
  readonly request: Request;
  /** The turn of the replay in which it was asked for. */
  readonly turn: number;
  /** Set if `run()` got past an `await` and asked for more, while something awaited this. */
  isOvertaken?: true;
  hasMessage?: true;
  /** Set if `run()` asked for more when this had the latest answer. */
  hasLedOn?: true;
}

export class AbandonedReceives {
  readonly #byName = new Map<string, ReceiveUse[]>();
  #open: ReceiveUse[] = [];
  #latest: { readonly use: ReceiveUse; readonly answer: number } | undefined;
  #isInStretch = false;

  /** Called for each request of `run()`. `answers` counts the answers that it has had. */
  onRequest(answers: number): void {
    if (this.#latest?.answer === answers) this.#latest.use.hasLedOn = true;
    if (this.#isInStretch) return;
    this.#open = this.#open.filter(({ request }) => !request.isSettled);
    for (const use of this.#open) if (use.request.isWanted) use.isOvertaken = true;
    // The requests that are made with no `await` in between do not overtake each other.
    this.#isInStretch = true;
    void Promise.resolve().then(() => {
      this.#isInStretch = false;
    });
  }

  add(name: string, use: ReceiveUse): void {
    this.#open.push(use);
    this.#byName.get(name)?.push(use) ?? this.#byName.set(name, [use]);
  }

  onMessage(use: ReceiveUse, answers: number): void {
    use.hasMessage = true;
    this.#latest = { use, answer: answers };
  }

  /** Gives an error if an earlier call for the same name may take, or has taken, a message that nobody sees. */
  check(name: string, { turn }: ReceiveUse): OperantError | undefined {
    const uses = this.#byName.get(name) ?? [];
    const mayBeAbandoned = ({ request, isOvertaken, hasMessage, hasLedOn }: ReceiveUse): boolean =>
      !request.entry?.isOlder && (request.isSettled ? !!(isOvertaken && hasMessage && !hasLedOn) : request.isWanted);
    if ((uses[0]?.turn ?? turn) >= turn) return undefined;
    this.#byName.set(
      name,
      uses.filter((use) => use.turn >= turn),
    );
    if (!uses.some((use) => use.turn < turn && mayBeAbandoned(use))) return undefined;
    const message = `run() went on while receive(${show(name)}) was open, and now receives that name again. The first call could take a message that nobody sees. For a race, write this.race({ message: this.receive(${show(name)}), other: this.step(…) }), which closes its losers. For branches side by side, give each a name of its own.`;
    return new OperantError('INVALID_CLASS', message);
  }
}
