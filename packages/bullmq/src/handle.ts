import { Lazy, within } from '@operant/core';
import type { Backend, Resource } from './backend.ts';

const CLOSE_MS = 200;

/**
 * A BullMQ queue or worker. Its calls can hang while a server is away, and it remembers a failed first
 * connection for good, so each call has a deadline and after an error it is made anew.
 */
export class Handle<T extends Resource> {
  readonly #ready: Lazy<T>;
  #made: T | undefined;
  #closed = false;

  constructor(
    private readonly backend: Backend,
    create: () => T | Promise<T>,
    prepare?: (resource: T) => Promise<void>,
  ) {
    this.#ready = new Lazy(async () => {
      const resource = await create();
      this.#made = resource;
      // Each error also rejects the call that met it.
      resource.on('error', () => {});
      if (this.#closed) await this.close();
      await resource.waitUntilReady();
      await prepare?.(resource);
      return resource;
    });
  }

  async use<Result>(call: (resource: T) => Promise<Result>): Promise<Result> {
    const ready = this.#ready.value;
    try {
      return await this.backend.call(async () => {
        if (this.#closed) throw new Error('the connection was closed');
        return call(ready ?? (await this.#ready.get()));
      });
    } catch (error) {
      // Other calls on the same resource fail too, and must leave its successor alone.
      if (!ready || ready === this.#ready.value) void this.#discard();
      throw error;
    }
  }

  close(): Promise<void> {
    this.#closed = true;
    return this.#discard();
  }

  async #discard(): Promise<void> {
    const made = this.#made;
    this.#made = undefined;
    void this.#ready.reset((resource) => resource.close(true)).catch(() => {});
    if (made) await within(CLOSE_MS, made.close(true));
  }
}
