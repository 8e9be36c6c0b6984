import { BATCH_WRITES, distinctRecords, weighGroup } from './access.ts';
import { Batcher, type Call, inParts } from './batcher.ts';
import { StoreClient } from './client.ts';
import type { Group } from './contract.ts';

/** Ties writes to one attempt. Its methods reject once that attempt has been canceled, timed out or taken back. */
export interface Fence {
  readonly operationId: string;
  /** Commits the group together with a proof that the attempt still holds its claim. */
  commit(group: Group): Promise<boolean>;
  /** For writes that cannot be committed together with that proof, such as those in a user's transaction. */
  check(): Promise<void>;
}

/** The store behind `this.app`. It reads as any client does, and every commit goes through the fence. */
export class FencedClient extends StoreClient {
  /** Each commit rewrites the attempt's own row, so calls that are made together are joined into one. */
  readonly #calls: Batcher<Call<Group, boolean>, void>;

  constructor(
    client: StoreClient,
    private readonly fence: Fence,
  ) {
    super(client.store, client.clock);
    this.#calls = new Batcher({
      inFlight: 1,
      isEager: client.store.isInMemory,
      weigh: ({ input }) => Math.max(weighGroup(input), 1 / BATCH_WRITES),
      admission: () => {
        const admit = distinctRecords();
        return ({ input }) => admit(input);
      },
      send: (calls) => this.#commitTogether(calls).then(() => []),
    });
  }

  override submit(call: Call<Group, boolean>): void {
    void this.#calls.add(call);
  }

  /** One group that loses makes all of them lose, so they are halved until it stands alone. */
  async #commitTogether(calls: Call<Group, boolean>[]): Promise<void> {
    try {
      const won = await this.fence.commit(calls.flatMap(({ input }) => input));
      if (won || calls.length === 1) for (const call of calls) call.resolve(won);
      else for (const half of inParts(calls, Math.ceil(calls.length / 2))) await this.#commitTogether(half);
    } catch (error) {
      for (const call of calls) call.reject(error);
    }
  }
}
