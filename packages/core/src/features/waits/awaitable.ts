/** A promise that tells when it is first awaited. A wait that is begun early, and awaited later, suspends its run only then. */
export class Awaitable<T> extends Promise<T> {
  #onAwaited: (() => void) | undefined;

  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  /** It may reject before it is awaited, which must not end the process. */
  static following<T>(result: Promise<T>, onAwaited: () => void): Awaitable<T> {
    const awaitable = new Awaitable<T>((resolve, reject) => result.then(resolve, reject));
    awaitable.catch(() => {});
    awaitable.#onAwaited = onAwaited;
    return awaitable;
  }

  // biome-ignore lint/suspicious/noThenProperty: it is a promise.
  override then<Fulfilled = T, Rejected = never>(
    onFulfilled?: ((value: T) => Fulfilled | PromiseLike<Fulfilled>) | null,
    onRejected?: ((reason: unknown) => Rejected | PromiseLike<Rejected>) | null,
  ): Promise<Fulfilled | Rejected> {
    this.#onAwaited?.();
    this.#onAwaited = undefined;
    return super.then(onFulfilled, onRejected);
  }
}
