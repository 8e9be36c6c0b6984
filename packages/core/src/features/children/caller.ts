import { sortBy } from 'es-toolkit';
import { OperantError, show } from '../../base/errors.ts';
import { decode } from '../../base/values/codec.ts';
import type { Failure } from '../../model/failure.ts';
import { failureError } from '../../model/failure.ts';
import { NONE } from '../../model/row.ts';
import type { Answer, JournalEvent } from '../steps/index.ts';
import { isKind, LAST, roundOf } from '../steps/index.ts';
import type { Waiter, Waits } from '../waits/index.ts';
import type { ChildRequest } from './create.ts';
import { createChildren } from './create.ts';
import type { Outcome } from './stored-lists.ts';
import { lastWholeList, loadList } from './stored-lists.ts';
import type { StoredCall } from './waiter.ts';
import { ChildWaiter } from './waiter.ts';

/** `this.call()` and `this.callMany()`, for one call of `run()`. */
export class Caller {
  constructor(private readonly waits: Waits) {}

  call(name: string, request: ChildRequest): Promise<unknown> {
    const conclude: StoredCall['conclude'] = ([outcome = null], events) => {
      if (typeof outcome === 'string') return decode(outcome);
      throw this.#errorOf(name, outcome, events);
    };
    return this.#wait('call', () => this.#begin(name, request, conclude, false));
  }

  callMany(name: string, request: ChildRequest): Promise<unknown> {
    const settle = (outcome: Outcome): PromiseSettledResult<unknown> =>
      typeof outcome === 'string'
        ? { status: 'fulfilled', value: decode(outcome) }
        : { status: 'rejected', reason: this.#errorOf(name, outcome, NONE) };
    return this.#wait('callMany', () => this.#begin(name, request, (outcomes) => outcomes.map(settle), true));
  }

  /** A run that returns without awaiting the call has still asked for the children. */
  #wait(method: string, begin: () => Promise<Answer | Waiter | undefined>): Promise<unknown> {
    const { replay } = this.waits;
    return this.waits.wait(method, () => {
      const begun = begin();
      if (replay.purpose !== 'undo') replay.run.holdEnding(begun);
      return begun;
    });
  }

  async #begin(
    ownName: string,
    request: ChildRequest,
    conclude: StoredCall['conclude'],
    isList: boolean,
  ): Promise<Answer | Waiter | undefined> {
    const { replay } = this.waits;
    const { journal, run } = replay;
    const name = replay.useName('call', ownName);
    const isTooLate = replay.isOver;
    await journal.load();
    const call = journal.last('call', name);
    const retried = journal.last('retried', name);
    const forgotten = replay.purpose === 'undo' ? (journal.lastForgotten('outcomes', name) ?? []) : [];
    const stored =
      call && lastWholeList(sortBy(journal.all('outcomes', name).concat(forgotten), ['index']), call.details.count);
    const index = stored?.at(-1)?.index ?? -1;
    const isCurrent = index > (retried?.index ?? -1);
    const answer = stored && {
      index: isCurrent ? index : LAST,
      result: async () => conclude(await loadList(journal, stored), stored),
    };
    if (replay.purpose === 'undo') return call ? answer : replay.passOverIfNew(isList ? [] : undefined);
    const isRetryDue = !!call && (retried ?? call).details.round < roundOf(run.row);
    // A failure that `run()` has caught and made up for stands, or both the child and what took its place would be done.
    const isDealtWith = (): boolean =>
      !isList &&
      !journal.hasUndoAfter({ index }) &&
      journal.events
        .slice(index)
        .some((event) => isKind(event, 'call') || (isKind(event, 'step') && !journal.last('undone', event.name)));
    if (answer && isCurrent && (!isRetryDue || isDealtWith())) return answer;

    const earlier = stored ? await loadList(journal, stored) : [];
    if (stored && earlier.every((outcome) => typeof outcome === 'string'))
      return { index, result: () => conclude(earlier, stored) };
    if (isTooLate || run.signal.aborted) replay.checkNotOver(name);
    const parts = call && lastWholeList(journal.all('children', name), call.details.count);
    if (parts)
      return new ChildWaiter(replay, {
        name,
        references: await loadList<string>(journal, parts),
        earlier,
        conclude,
        request,
        isRetryDue,
        isNew: false,
      });
    const { references, hasAllEnded } = await createChildren(replay, name, request);
    return new ChildWaiter(replay, {
      name,
      references,
      earlier,
      conclude,
      request,
      isRetryDue,
      isNew: !hasAllEnded && !isRetryDue,
    });
  }

  #errorOf(name: string, failure: Failure | null, events: readonly JournalEvent[]): Error {
    const error = failure
      ? failureError(failure)
      : new OperantError('NOT_FOUND', `A child of the call ${show(name)} was deleted.`);
    this.waits.replay.setbacks.note({ kind: 'child', error, events });
    return error;
  }
}
