import { chunk } from 'es-toolkit';
import { Batcher } from '../base/async/batcher.ts';
import { OperantError } from '../base/errors.ts';
import type { Transaction } from '../ports/store.ts';
import { BATCH_WRITES, distinctRecords, weighTransaction } from './batching.ts';
import { StoreGateway } from './gateway.ts';
import type { Commit } from './locks.ts';

/** Binds writes to one attempt. Its methods reject once that attempt has been canceled, timed out or taken back. */
export interface Fence {
  readonly operationId: string;
  /** Commits a transaction, which must have its derived writes already, together with a proof that the attempt still holds its claim. */
  commit(transaction: Transaction): Promise<boolean>;
  /** For writes that cannot be committed together with that proof, such as those in a user's transaction. */
  check(): Promise<void>;
}

export function canceledError(): OperantError {
  return new OperantError('OPERATION_CANCELED', 'The operation was canceled.');
}

/** Refuses every write. */
export const CANCELED_FENCE: Fence = {
  operationId: '',
  commit: () => Promise.reject(canceledError()),
  check: () => Promise.reject(canceledError()),
};

/** The store behind `this.app`. It reads as usual, and every commit goes through the fence. */
export class FencedGateway extends StoreGateway {
  /** Each fenced commit rewrites the attempt's own row, so calls that are made together are joined into one commit. */
  readonly #calls: Batcher<Commit, void>;

  constructor(
    inner: StoreGateway,
    private readonly fence: Fence,
  ) {
    super(inner.driver, inner.hooks, inner.clock, inner.detailToRun);
    this.#calls = new Batcher({
      inFlight: 1,
      isEager: inner.driver.isInMemory,
      weigh: ({ input }) => Math.max(weighTransaction(input), 1 / BATCH_WRITES),
      admission: () => {
        const admit = distinctRecords();
        return ({ input }) => admit(input);
      },
      send: (calls) => this.#commitTogether(calls).then(() => []),
    });
  }

  override submit(call: Commit): void {
    void this.#calls.add(call);
  }

  /** One call that loses its race makes the joint commit lose, so the calls are halved until that one stands alone. */
  async #commitTogether(calls: Commit[]): Promise<void> {
    try {
      const won = await this.fence.commit(calls.flatMap(({ input }) => input));
      if (won || calls.length === 1) for (const call of calls) call.resolve(won);
      else for (const half of chunk(calls, Math.ceil(calls.length / 2))) await this.#commitTogether(half);
    } catch (error) {
      for (const call of calls) call.reject(error);
    }
  }
}
