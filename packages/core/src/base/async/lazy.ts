/** Opens on first use, once. A failure is not remembered: the next call tries again. */
export class Lazy<T> {
  readonly #open: () => Promise<T>;
  #opening: Promise<T> | undefined;
  /** Set once open. */
  value: T | undefined;

  constructor(open: () => Promise<T>) {
    this.#open = open;
  }

  get(): Promise<T> {
    if (this.#opening) return this.#opening;
    const opening = this.#open().then(
      (value) => {
        if (this.#opening === opening) this.value = value;
        return value;
      },
      (error: unknown) => {
        if (this.#opening === opening) this.#opening = undefined;
        throw error;
      },
    );
    this.#opening = opening;
    return this.#opening;
  }

  /** Forgets the value and closes it. One that is still opening is closed when it opens, without waiting. */
  async reset(close: (value: T) => Promise<unknown>): Promise<void> {
    const [opening, value] = [this.#opening, this.value];
    this.#opening = undefined;
    this.value = undefined;
    if (value !== undefined) await close(value);
    else void opening?.then(close).catch(() => {});
  }
}
