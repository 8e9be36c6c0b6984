import { setTimeout as sleep } from 'node:timers/promises';
import { OperantError } from '@operant/core';

/** Shorter than the 5 s that Jest and vitest give a test, so that this error comes first. */
const IDLE_MS = 2000;

/** Ends a wait for an operation that nothing is going to run. */
export class IdleWatch {
  #working = 0;
  #begun = 0;

  /** `isAnyoneWorking` covers the workers and consumers that a test has started itself. */
  constructor(private readonly isAnyoneWorking: () => Promise<boolean>) {}

  async during<T>(work: () => Promise<T>): Promise<T> {
    this.#begun++;
    this.#working++;
    try {
      return await work();
    } finally {
      this.#working--;
    }
  }

  /** `wait` gets a signal that also aborts once nothing has run for a while. */
  async guard<T>(given: AbortSignal | undefined, wait: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const stopper = new AbortController();
    const abort = (): void => stopper.abort(given?.reason);
    if (given?.aborted) abort();
    given?.addEventListener('abort', abort);
    this.#abortWhenIdle(stopper).catch(() => {});
    try {
      return await wait(stopper.signal);
    } finally {
      given?.removeEventListener('abort', abort);
      stopper.abort();
    }
  }

  async #abortWhenIdle(stopper: AbortController): Promise<void> {
    for (let wasIdle = false; !wasIdle; ) {
      const [working, begun] = [this.#working, this.#begun];
      await sleep(IDLE_MS, undefined, { signal: stopper.signal });
      wasIdle = working === 0 && begun === this.#begun && !(await this.isAnyoneWorking());
    }
    const message =
      'This waits for an operation that has not ended, and the test app runs nothing by itself. Call drain() or advance() first.';
    stopper.abort(new OperantError('TIMEOUT', message));
  }
}
