/** A semaphore for a worker's slots. The fetchers of its queues are served in the order in which they asked. */
export class FreeSlots {
  #free: number;
  #waiting: (() => void)[] = [];

  constructor(slots: number) {
    this.#free = slots;
  }

  get free(): number {
    return this.#free;
  }

  /** Resolves to how many were reserved: from 1 to `most`. */
  async reserve(most: number): Promise<number> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    const more = Math.min(most - 1, this.#free);
    this.#free -= more;
    return 1 + more;
  }

  release(count: number): void {
    const served = this.#waiting.splice(0, count);
    this.#free += count - served.length;
    for (const resolve of served) resolve();
  }
}
