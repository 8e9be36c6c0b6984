import { randomUUID } from 'node:crypto';
import { Lazy, sleep } from '@operant/core';
import type { Connection } from '@operant/redis';

const BLOCK_SECONDS = 5;
const AFTER_ERROR_MS = 500;
const MARKER = ':marker';

/**
 * BullMQ sets a queue's marker when a job is added, and each of its workers blocks on that with a connection of its own.
 * This waits for the markers of many queues on one connection. A marker wakes only one process, so only the queues for
 * which this process has a free slot are waited for.
 */
export class MarkerWatch {
  readonly #wanted = new Set<string>();
  readonly #blocking: Lazy<Connection>;
  /** A marker of this watch's own, by which it ends its wait when it must also wait for another queue. */
  readonly #interrupt: string;
  /** The queues in the wait that is under way. */
  #awaited: ReadonlySet<string> | undefined;
  #isInterrupted = false;
  #isClosed = false;

  /** `prefix` comes before the name of a queue in its keys. */
  constructor(
    private readonly shared: Connection,
    connect: () => Promise<Connection>,
    private readonly prefix: string,
    private readonly onMarker: (queue: string) => void,
  ) {
    this.#blocking = new Lazy(connect);
    // No queue has a comma in its name.
    this.#interrupt = `${prefix},${randomUUID()}${MARKER}`;
  }

  /** Waits for this queue's marker, once. */
  add(queue: string): void {
    this.#wanted.add(queue);
    if (!this.#awaited) void this.#watch();
    else if (!this.#awaited.has(queue) && !this.#isInterrupted) {
      this.#isInterrupted = true;
      const { client } = this.shared;
      const key = this.#interrupt;
      Promise.all([client.zadd(key, 0, '0'), client.expire(key, BLOCK_SECONDS)]).catch(() => {});
    }
  }

  set(queue: string): void {
    this.shared.client.zadd(this.prefix + queue + MARKER, 0, '0').catch(() => {});
  }

  delete(queue: string): void {
    this.#wanted.delete(queue);
  }

  close(): Promise<void> {
    this.#isClosed = true;
    return this.#blocking.reset(async (connection) => connection.close());
  }

  async #watch(): Promise<void> {
    while (this.#wanted.size > 0 && !this.#isClosed) {
      this.#awaited = this.#wanted;
      try {
        const { client } = this.#blocking.value ?? (await this.#blocking.get());
        this.#awaited = new Set(this.#wanted);
        this.#isInterrupted = false;
        const keys = [...this.#awaited].map((queue) => this.prefix + queue + MARKER);
        const [key] = (await client.bzpopmin([...keys, this.#interrupt], BLOCK_SECONDS)) ?? [];
        if (!key || key === this.#interrupt) continue;
        const queue = key.slice(this.prefix.length, -MARKER.length);
        this.#wanted.delete(queue);
        this.onMarker(queue);
      } catch {
        // Markers are only hints, and the consumers' own calls report an outage.
        if (!this.#isClosed) await sleep(AFTER_ERROR_MS);
      }
    }
    this.#awaited = undefined;
  }
}
