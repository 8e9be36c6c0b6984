import { connect } from 'node:net';
import { CALL_TIMEOUT_MS } from '@operant/core';
import pg from 'pg';

/** Before the client's own timeout, which would drop the connection and leave its query waiting on the server. */
export const CANCEL_AFTER_MS = CALL_TIMEOUT_MS - 1000;
const CANCEL_REQUEST = 80_877_102;

export interface ClientConfig extends pg.ClientConfig {
  /** Called after a query was canceled for taking too long, while its connection is still there to ask why. */
  onCanceled?(query: (text: string, values: unknown[]) => Promise<pg.QueryResult>): Promise<void>;
}

type Callback = (error: unknown, result?: unknown) => void;

/**
 * The client of every pool. The server does not notice that a connection which waits for a lock has been
 * dropped, so a query that takes too long is canceled. `statement_timeout` would need a session setting, which a
 * transaction pooler refuses or passes on to other clients.
 */
export class CancelingClient extends pg.Client {
  declare readonly processID: number;
  declare readonly secretKey: number;
  readonly #onCanceled: ClientConfig['onCanceled'];

  constructor(config?: ClientConfig) {
    super(config);
    this.#onCanceled = config?.onCanceled;
    // A connection that breaks emits an error, which must not end the process: its next query reports it. A pool listens
    // only to idle clients.
    this.on('error', () => {});
  }

  override query(query: unknown, ...rest: unknown[]): never {
    const callback = rest.find((argument) => typeof argument === 'function') as Callback | undefined;
    const answer = this.#watch(super.query(query as pg.QueryConfig, rest.find(Array.isArray)));
    return (callback ? void answer.then((result) => callback(null, result), callback) : answer) as never;
  }

  async #watch(answer: Promise<pg.QueryResult>): Promise<pg.QueryResult> {
    let canceling: Promise<void> | undefined;
    const timer = setTimeout(() => {
      canceling = this.#cancel();
    }, CANCEL_AFTER_MS).unref();
    try {
      return await answer;
    } catch (error) {
      if (canceling && error instanceof pg.DatabaseError) await canceling.then(() => this.#explain()).catch(() => {});
      throw error;
    } finally {
      clearTimeout(timer);
      // A request that arrives late would cancel the next query.
      if (canceling) await canceling;
    }
  }

  /** The protocol's CancelRequest, which travels on a connection of its own that takes no slot on the server. */
  #cancel(): Promise<void> {
    const request = Buffer.alloc(16);
    for (const [index, value] of [request.length, CANCEL_REQUEST, this.processID, this.secretKey].entries())
      request.writeInt32BE(value, 4 * index);
    const socket = this.host.startsWith('/')
      ? connect(`${this.host}/.s.PGSQL.${this.port}`)
      : connect(this.port, this.host);
    socket
      .setTimeout(CALL_TIMEOUT_MS - CANCEL_AFTER_MS, () => socket.destroy())
      .resume()
      .write(request);
    return new Promise((resolve) => socket.on('error', () => {}).on('close', () => resolve()));
  }

  async #explain(): Promise<void> {
    const ask = (text: string, values?: unknown[]): Promise<pg.QueryResult> =>
      super.query({ text, values, query_timeout: CALL_TIMEOUT_MS - CANCEL_AFTER_MS } as pg.QueryConfig);
    // A transaction in which a query has failed takes no other.
    await ask('ROLLBACK');
    await this.#onCanceled?.(ask);
  }
}
