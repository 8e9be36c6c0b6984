import type { Eventual } from '../../../base/async/eventual.ts';
import { performance } from '../../../base/async/node-timers.ts';
import { defined, OperantError, show } from '../../../base/errors.ts';
import { LIMITS } from '../../../base/limits.ts';
import { withRetries } from '../../../commit/retries.ts';
import type { Row } from '../../../model/row.ts';
import { endingAs, idIn } from '../../../model/row.ts';
import { roundOf } from '../journal/events.ts';
import type { Replay } from '../replay/replay.ts';
import type { Request } from '../replay/request.ts';
import type { WaitPart } from '../replay/suspend.ts';
import type { Ready, Waiter } from '../replay/waits.ts';
import { CHECK_MS } from '../replay/waits.ts';
import { lastUnfinished } from './scan.ts';
import { isChildOf } from './state.ts';
import type { Outcome } from './stored-lists.ts';
import { outcomeOf, sizeOfOutcome } from './stored-lists.ts';

/** A call whose children are all stored. */
export interface StoredCall {
  readonly references: readonly string[];
  /** The outcomes from before a retry by hand. A child that finished then may have been deleted since. */
  readonly earlier: readonly Outcome[];
  /** Set if the failed and canceled children are to be retried first. */
  readonly retry: ((child: Row) => Promise<unknown>) | undefined;
  /** Called once, if the call has to wait. */
  link(): Promise<void>;
  /** Stores the outcomes, and answers the call. */
  end(outcomes: Outcome[]): void;
  /** Whether the children have only just been stored, so that there is no need to look at them. */
  readonly isNew: boolean;
}

/** Waits for the children of one call. Their outcomes are stored in the journal, so every replay gets the same ones. */
export class ChildWaiter implements Waiter {
  /** How many children, from the first, have not been seen to end. */
  #left: number;
  #isRetryDue: boolean;
  #isLinked = false;
  #checkedAt: number;
  #ready: Ready | undefined;

  constructor(
    private readonly replay: Replay,
    readonly request: Request,
    private readonly call: StoredCall,
  ) {
    this.#left = call.references.length;
    this.#isRetryDue = !!call.retry;
    this.#checkedAt = -Infinity;
  }

  /** A child that ends just after a check is found by the review that follows the suspension. */
  check(): Eventual<Ready | undefined> {
    if (this.#ready || performance.now() - this.#checkedAt < CHECK_MS) return this.#ready;
    return withRetries(this.replay.run.retries, async () => {
      if (this.#isRetryDue) await this.#retryFailed();
      const isNew = this.call.isNew && !this.#isLinked;
      if (!this.#isRetryDue && !isNew) this.#ready = await this.#collect();
      if (!this.#ready && !this.#isLinked) await this.call.link();
      this.#isLinked = true;
      this.#checkedAt = performance.now();
      return this.#ready;
    });
  }

  describe(): WaitPart {
    const [{ name }, { references }] = [this.request, this.call];
    const last = defined(references[this.#left - 1]);
    const subject =
      references.length === 1
        ? `its child ${show(name)} (${idIn(last)})`
        : `its ${references.length} children ${show(name)}`;
    return { subject, children: { name, left: this.#left, last } };
  }

  async #collect(): Promise<Ready | undefined> {
    const { run } = this.replay;
    const [{ name }, { references, earlier }] = [this.request, this.call];
    const outcomes = new Array<Outcome>(references.length).fill(null);
    let [at, bytes] = [0, 0];
    this.#left = await lastUnfinished(run.store, references, references.length, (child, index) => {
      const known = earlier[index];
      const outcome = typeof known === 'string' ? known : outcomeOf(child);
      outcomes[index] = outcome;
      at = Math.max(at, child?.finishedAt ?? 0);
      bytes += sizeOfOutcome(outcome);
      if (bytes <= LIMITS.outcomeBytes) return;
      const message = `The results of the call ${show(name)} are larger than the limit of ${LIMITS.outcomeBytes / 2 ** 20} MB together. They are in the children's records. Have each child return less.`;
      run.verdict ??= { kind: 'failed', error: { name: 'OperantError', code: 'LIMIT_EXCEEDED', message } };
      throw new OperantError('LIMIT_EXCEEDED', message);
    });
    if (this.#left > 0) return undefined;
    const end = (): boolean => {
      this.call.end(outcomes);
      return true;
    };
    return { at, end };
  }

  /** A child that is still undoing its steps cannot be retried, so the call first waits for that. */
  async #retryFailed(): Promise<void> {
    const { run, journal } = this.replay;
    const [{ name }, { references, retry }] = [this.request, this.call];
    const isEnding = await run.store.mapReferenced(references, (child) => !!child && !!endingAs(child));
    this.#left = isEnding.lastIndexOf(true) + 1;
    if (this.#left > 0) return;
    await run.store.mapReferenced(
      references,
      (child) =>
        child &&
        isChildOf(child, run.row) &&
        (child.state === 'failed' || child.state === 'canceled') &&
        retry?.(child).then(() => true),
    );
    await journal.add({ name, details: { kind: 'retried', round: roundOf(run.row) } }).stored;
    this.#isRetryDue = false;
  }
}
