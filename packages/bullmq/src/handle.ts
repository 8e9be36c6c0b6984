import { Lazy, withDeadline, within } from '@operant/core';
import type { Connection } from '@operant/redis';

const CLOSE_MS = 200;
/** One that has not been used for this long is closed, so that an idle queue costs nothing. */
const IDLE_MS = 5000;

/** What a BullMQ queue and worker have in common. */
interface Resource {
  on(event: 'error', listener: () => void): unknown;
  waitUntilReady(): Promise<unknown>;
  close(force: boolean): Promise<void>;
}

/**
 * A BullMQ queue or worker. Its calls can hang while a server is away, and it remembers a failed first
 * connection for good, so each call has a deadline and after an error it is made anew.
 */
export class Handle<T extends Resource> {
  readonly #ready: Lazy<T>;
  #made: T | undefined;
  #closed = false;
  #calls = 0;
  #wasUsed = false;
  #idleTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly connection: Connection,
    create: () => T,
    prepare?: (resource: T) => Promise<void>,
  ) {
    this.#ready = new Lazy(async () => {
      const resource = create();
      this.#made = resource;
      clearInterval(this.#idleTimer);
      this.#idleTimer = setInterval(() => this.#closeIfIdle(), IDLE_MS).unref();
      // Each error also rejects the call that met it.
      resource.on('error', () => {});
      if (this.#closed) await this.close();
      await resource.waitUntilReady();
      await prepare?.(resource);
      return resource;
    });
  }

  get isOpen(): boolean {
    return this.#made !== undefined;
  }

  async use<Result>(call: (resource: T) => Promise<Result>): Promise<Result> {
    const ready = this.#ready.value;
    const send = async (): Promise<Result> => {
      if (this.#closed) throw new Error('the connection was closed');
      return call(ready ?? (await this.#ready.get()));
    };
    this.#calls++;
    this.#wasUsed = true;
    try {
      return await this.connection.call(() => withDeadline(send()));
    } catch (error) {
      // Other calls on the same resource fail too, and must leave its successor alone.
      if (!ready || ready === this.#ready.value) void this.#discard();
      throw error;
    } finally {
      this.#calls--;
    }
  }

  close(): Promise<void> {
    this.#closed = true;
    return this.#discard();
  }

  #closeIfIdle(): void {
    if (!this.#wasUsed && this.#calls === 0) void this.#discard();
    this.#wasUsed = false;
  }

  async #discard(): Promise<void> {
    clearInterval(this.#idleTimer);
    const made = this.#made;
    this.#made = undefined;
    void this.#ready.reset((resource) => resource.close(true)).catch(() => {});
    if (made) await within(CLOSE_MS, made.close(true));
  }
}
