import type { Eventual } from '../../base/async/eventual.ts';
import { performance } from '../../base/async/node-timers.ts';
import { defined, OperantError, show } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { withRetries } from '../../commit/retries.ts';
import { endingAs, idIn } from '../../model/row.ts';
import type { Answer, JournalEvent } from '../steps/index.ts';
import { type Replay, roundOf } from '../steps/index.ts';
import type { Ready, Waiter, WaitPart } from '../waits/index.ts';
import { CHECK_MS } from '../waits/index.ts';
import type { ChildRequest } from './create.ts';
import { lastUnfinished } from './scan.ts';
import { isChildOf } from './state.ts';
import type { Outcome } from './stored-lists.ts';
import { addList, outcomeOf, sizeOfOutcome } from './stored-lists.ts';

/** A call whose children are all stored. */
export interface StoredCall {
  readonly name: string;
  readonly references: readonly string[];
  /** The outcomes from before a retry by hand. A child that finished then may have been deleted since. */
  readonly earlier: readonly Outcome[];
  /** Turns the outcomes, which these events hold, into what the call gives. */
  conclude(outcomes: Outcome[], events: readonly JournalEvent[]): unknown;
  readonly request: ChildRequest;
  /** Whether a person has retried the parent, and its failed children are yet to be retried. */
  readonly isRetryDue: boolean;
  /** Whether the children have only just been stored, so that there is no need to look at them. */
  readonly isNew: boolean;
}

/** Waits for the children of one call. Their outcomes are stored in the journal, so every replay gets the same ones. */
export class ChildWaiter implements Waiter {
  /** How many children, from the first, have not been seen to end. */
  #left: number;
  #isRetryDue: boolean;
  #checkedAt: number;
  #ready: Ready | undefined;

  constructor(
    private readonly replay: Replay,
    private readonly call: StoredCall,
  ) {
    this.#left = call.references.length;
    this.#isRetryDue = call.isRetryDue;
    this.#checkedAt = call.isNew ? performance.now() : -Infinity;
  }

  /** A child that ends just after a check is found by the review that follows the suspension. */
  check(): Eventual<Ready | undefined> {
    if (this.#ready || performance.now() - this.#checkedAt < CHECK_MS) return this.#ready;
    return withRetries(this.replay.run.retries, async () => {
      if (this.#isRetryDue) await this.#retryFailed();
      if (!this.#isRetryDue) this.#ready = await this.#collect();
      this.#checkedAt = performance.now();
      return this.#ready;
    });
  }

  describe(): WaitPart {
    const { name, references } = this.call;
    const last = defined(references[this.#left - 1]);
    const subject =
      references.length === 1
        ? `its child ${show(name)} (${idIn(last)})`
        : `its ${references.length} children ${show(name)}`;
    return { subject, children: { name, left: this.#left, last } };
  }

  async #collect(): Promise<Ready | undefined> {
    const { run, journal } = this.replay;
    const { name, references, earlier, conclude } = this.call;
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
    const end = async (): Promise<Answer> => {
      const events = await addList(journal, 'outcomes', name, outcomes);
      return { index: defined(events.at(-1)).index, result: () => conclude(outcomes, events) };
    };
    return { at, end };
  }

  /** A child that is still undoing its steps cannot be retried, so the call first waits for that. */
  async #retryFailed(): Promise<void> {
    const { run, journal } = this.replay;
    const { name, references, request } = this.call;
    const isEnding = await run.store.mapReferenced(references, (child) => !!child && !!endingAs(child));
    this.#left = isEnding.lastIndexOf(true) + 1;
    if (this.#left > 0) return;
    await run.store.mapReferenced(
      references,
      (child) =>
        child &&
        isChildOf(child, run.row) &&
        (child.state === 'failed' || child.state === 'canceled') &&
        request.retry(child).then(() => true),
    );
    await journal.add({ name, details: { kind: 'retried', round: roundOf(run.row) } });
    this.#isRetryDue = false;
  }
}
