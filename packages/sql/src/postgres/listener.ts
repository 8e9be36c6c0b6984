import { sleep } from '@operant/core';
import pg from 'pg';
import { isPooledByTransaction } from './pooler.ts';

const RECONNECT_MS = 1000;

/** Is given each notice, and undefined whenever some may have been missed. */
type Listener = (notice: string | undefined) => void;

/** The notices on one channel. All listeners share a connection, which is open while there are any. */
export class Notices {
  readonly #listeners = new Set<Listener>();
  #stopper: AbortController | undefined;

  constructor(
    private readonly config: pg.ClientConfig,
    private readonly channel: string,
  ) {}

  /** Returns a way to stop. */
  listen(listener: Listener): () => void {
    this.#listeners.add(listener);
    if (!this.#stopper) {
      this.#stopper = new AbortController();
      void this.#keepListening(this.#stopper.signal);
    }
    return () => {
      if (!this.#listeners.delete(listener) || this.#listeners.size > 0) return;
      this.close();
    };
  }

  close(): void {
    this.#stopper?.abort();
    this.#stopper = undefined;
  }

  async #keepListening(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const client = new pg.Client(this.config);
      const end = (): void => void client.end().catch(() => {});
      signal.addEventListener('abort', end);
      // These are only hints, and the listeners' own calls report an outage.
      const canListen = await this.#listenUntilBroken(client).catch(() => true);
      signal.removeEventListener('abort', end);
      end();
      if (!canListen) return;
      await sleep(RECONNECT_MS, signal);
    }
  }

  /** Resolves to whether listening is possible at all. */
  async #listenUntilBroken(client: pg.Client): Promise<boolean> {
    const tell: Listener = (notice) => {
      for (const listener of this.#listeners) listener(notice);
    };
    const broken = new Promise((resolve) => client.on('error', resolve).on('end', () => resolve(undefined)));
    client.on('notification', ({ payload }) => tell(payload));
    await client.connect();
    // Polling finds the work then.
    if (await isPooledByTransaction(client, this.config)) return false;
    await client.query(`LISTEN ${this.channel}`);
    tell(undefined);
    await broken;
    return true;
  }
}
