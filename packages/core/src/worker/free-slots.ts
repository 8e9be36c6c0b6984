/** A semaphore for a worker's slots. The fetchers of its queues are served in the order in which they asked. */
export class FreeSlots {
  #free: number;
  #waiting: (() => void)[] = [];

  /** With `parent`, each of these slots is also one of those. */
  constructor(
    slots: number,
    private readonly parent?: FreeSlots,
  ) {
    this.#free = slots;
  }

  get free(): number {
    return Math.min(this.#free, this.parent?.free ?? Infinity);
  }

  /** Resolves to how many were reserved: from 1 to `most`. */
  async reserve(most: number): Promise<number> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    const more = Math.min(most - 1, this.#free);
    this.#free -= more;
    if (!this.parent) return 1 + more;
    const reserved = await this.parent.reserve(1 + more);
    this.#releaseOwn(1 + more - reserved);
    return reserved;
  }

  /** Only while one is free. */
  reserveOne(): void {
    this.#free--;
    this.parent?.reserveOne();
  }

  release(count: number): void {
    this.parent?.release(count);
    this.#releaseOwn(count);
  }

  #releaseOwn(count: number): void {
    const served = this.#waiting.splice(0, count);
    this.#free += count - served.length;
    for (const resolve of served) resolve();
  }
}
