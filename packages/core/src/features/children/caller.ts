import { OperantError, show } from '../../base/errors.ts';
import { decode } from '../../base/values/codec.ts';
import type { Failure } from '../../model/failure.ts';
import { failureError } from '../../model/failure.ts';
import type { Answer } from '../steps/index.ts';
import { roundOf } from '../steps/index.ts';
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

  /** A retry of the parent would only meet the same failure of the child, so the parent fails at once unless it catches that. */
  call(name: string, request: ChildRequest): Promise<unknown> {
    return this.waits.wait('call', () =>
      this.#begin(name, request, ([outcome = null]) => {
        if (typeof outcome === 'string') return decode(outcome);
        throw this.#errorOf(name, outcome);
      }),
    );
  }

  callMany(name: string, request: ChildRequest): Promise<unknown> {
    const settle = (outcome: Outcome): PromiseSettledResult<unknown> =>
      typeof outcome === 'string'
        ? { status: 'fulfilled', value: decode(outcome) }
        : { status: 'rejected', reason: this.#errorOf(name, outcome) };
    return this.waits.wait('callMany', () => this.#begin(name, request, (outcomes) => outcomes.map(settle)));
  }

  async #begin(
    given: string,
    request: ChildRequest,
    conclude: StoredCall['conclude'],
  ): Promise<Answer | Waiter | undefined> {
    const { replay } = this.waits;
    const { journal, run } = replay;
    const name = replay.useName('call', given);
    await journal.load();
    const call = journal.last('call', name);
    const retried = journal.last('retried', name);
    const stored = call && lastWholeList(journal.all('outcomes', name), call.details.count);
    const index = stored?.at(-1)?.index ?? -1;
    const answer = stored && { index, result: async () => conclude(await loadList(journal, stored)) };
    if (replay.purpose === 'undo') return answer;
    const isRetryDue = !!call && (retried ?? call).details.round < roundOf(run.row);
    const isCurrent = index > (retried?.index ?? -1);
    if (answer && isCurrent && !isRetryDue) return answer;

    const earlier = stored ? await loadList(journal, stored) : [];
    if (stored && earlier.every((outcome) => typeof outcome === 'string'))
      return { index, result: () => conclude(earlier) };
    replay.checkNotOver(name);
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
    // A run that returns without awaiting the call has still asked for the children.
    const creating = createChildren(replay, name, request);
    run.holdEnding(creating);
    const { references, hasAllEnded } = await creating;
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

  #errorOf(name: string, failure: Failure | null): Error {
    const error = failure
      ? failureError(failure)
      : new OperantError('NOT_FOUND', `A child of the call ${show(name)} was deleted.`);
    return this.waits.replay.failOnEscape(error);
  }
}
