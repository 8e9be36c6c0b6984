/** Runs the calls that share a key one after another. A call whose key is free starts at once, with no microtask. */
export class KeyedMutex {
  readonly #last = new Map<string, Promise<unknown>>();

  runExclusive<T>(key: string, work: () => Promise<T>): Promise<T> {
    const result = this.#last.get(key)?.then(work, work) ?? work();
    const release = (): void => void (this.#last.get(key) === result && this.#last.delete(key));
    this.#last.set(key, result);
    result.then(release, release);
    return result;
  }
}
