import { Batcher, CALL_TIMEOUT_MS, Lazy, type Logger, type Replication, withDeadline } from '@operant/core';
import type { RedisAddress } from './address.ts';
import { Connection, declaredKeys } from './connection.ts';

/**
 * WAIT covers only the writes of its own connection. Replicas apply writes in order, so this makes one
 * more, after checking that this master has the rows: it may have taken over since they were written.
 * ARGV: ids. Gives 1 if they are all there.
 */
const MARK = /* lua */ `
for _, id in ipairs(ARGV) do
  if redis.call('HEXISTS', KEYS[1] .. 'bodies', id) == 0 then
    return 0
  end
end
redis.call('INCR', KEYS[1] .. 'replicated')
return 1
`;

const IDS_AT_ONCE = 2000;

/** Waits for replicas, for one setting of `replication`. WAIT blocks its connection, so it has its own. */
export class Replicator {
  readonly #connection: Lazy<Connection>;
  readonly #batcher: Batcher<readonly string[], number>;
  /** Two batches can be waiting on the connection. */
  readonly #patience: number;

  constructor(
    address: RedisAddress,
    private readonly prefix: string,
    private readonly replication: Replication,
    logger: Logger,
  ) {
    this.#patience = CALL_TIMEOUT_MS + 2 * replication.timeout;
    // A WAIT that was sent again on a new connection would vouch for nothing.
    const options = {
      autoResendUnfulfilledCommands: false,
      commandTimeout: this.#patience,
      socketTimeout: this.#patience,
    };
    this.#connection = new Lazy(() => Connection.open(address, logger, options));
    this.#batcher = new Batcher({ send: (lists) => this.#wait(lists), weigh: (ids) => ids.length / IDS_AT_ONCE });
  }

  /** Resolves to how many replicas have the rows. */
  async confirm(ids: readonly string[]): Promise<number> {
    let reached = Infinity;
    for (let start = 0; start < ids.length && reached >= this.replication.replicas; start += IDS_AT_ONCE) {
      reached = Math.min(reached, await this.#batcher.add(ids.slice(start, start + IDS_AT_ONCE)));
    }
    return reached;
  }

  close(): Promise<void> {
    return this.#connection.reset(async (connection) => connection.close());
  }

  /** On a Cluster, WAIT reaches the right node only in one pipeline with the write. */
  async #wait(lists: (readonly string[])[]): Promise<number[]> {
    const connection = await this.#connection.get();
    const { replicas, timeout } = this.replication;
    const pipeline = connection.client
      .pipeline()
      .eval(MARK, 2, ...declaredKeys(this.prefix), ...lists.flat())
      .wait(replicas, timeout);
    try {
      const replies = (await withDeadline(pipeline.exec(), this.#patience)) ?? [];
      for (const [error] of replies) if (error) throw error;
      return lists.map(() => (replies[0]?.[1] === 1 ? Number(replies[1]?.[1]) : 0));
    } catch (error) {
      throw connection.translate(error);
    }
  }
}
