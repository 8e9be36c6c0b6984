/** Work that nobody awaits, gathered so that shutdown can. */
export class Pending {
  #count = 0;
  #waiters: (() => void)[] = [];

  get isEmpty(): boolean {
    return this.#count === 0;
  }

  add<T>(work: Promise<T>): Promise<T> {
    this.#count++;
    work.then(this.#leave, this.#leave);
    return work;
  }

  /** Like `add`, for work that a caller awaits. Node still reports a rejection that the caller ignores. */
  follow<T>(work: Promise<T>): Promise<T> {
    this.#count++;
    return work.then(this.#pass, this.#rethrow) as Promise<T>;
  }

  settled(): Promise<void> {
    return this.#count === 0 ? Promise.resolve() : new Promise((resolve) => this.#waiters.push(resolve));
  }

  readonly #pass = (value: unknown): unknown => {
    this.#leave();
    return value;
  };

  readonly #rethrow = (error: unknown): never => {
    this.#leave();
    throw error;
  };

  readonly #leave = (): void => {
    if (--this.#count === 0) for (const resolve of this.#waiters.splice(0)) resolve();
  };
}
