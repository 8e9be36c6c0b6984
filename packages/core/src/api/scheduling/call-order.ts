import type { Eventual } from '../../base/async/eventual.ts';
import type { Definition } from '../../definition/definition.ts';

/** Keeps the calls for ordered classes in their order while their payloads are checked, which an asynchronous schema may end in any order. */
export class CallOrder {
  #last: Promise<unknown> | undefined;

  inTurn<T>({ policy, isContract }: Definition, prepared: Eventual<T>): Eventual<T> {
    // A contract may not know that its class is ordered.
    if (!(policy.limit?.order || isContract) || (!this.#last && !(prepared instanceof Promise))) return prepared;
    const turn = Promise.allSettled([this.#last, prepared]).then(() => prepared);
    const last = Promise.allSettled([turn]).then(() => {
      if (this.#last === last) this.#last = undefined;
    });
    this.#last = last;
    return turn;
  }
}
