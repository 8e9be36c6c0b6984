import { hasCode } from './errors.ts';
import type { Runtime, Service } from './runtime.ts';
import { sleep, within } from './time/waiting.ts';

const RETRY_MS = 500;
const ABANDON_START_MS = 1000;

/**
 * Starting and stopping, as Operators and workers share it. A mistake in the set-up rejects `start`.
 * A back end that is down does not: the service starts by itself when it is back.
 */
export class Lifecycle<Running> {
  #stopper: AbortController | undefined;
  #starting: Promise<void> = Promise.resolve();
  #connecting: Promise<void> = Promise.resolve();
  #stopping: Promise<void> = Promise.resolve();
  #running: Running | undefined;
  #settle: ((error?: unknown) => void) | undefined;
  #done: Promise<void> = Promise.resolve();

  constructor(
    private readonly runtime: Runtime,
    private readonly service: Service,
    private readonly open: () => Promise<Running>,
  ) {}

  /** Rejects if the service gives up. Left unhandled, that ends the process, as it should. */
  get done(): Promise<void> {
    return this.#done;
  }

  async start(): Promise<void> {
    this.runtime.checkOpen();
    if (this.#stopper) return this.#starting;
    this.#stopper = new AbortController();
    this.#done = new Promise((resolve, reject) => {
      this.#settle = (error): void => (error === undefined ? resolve() : reject(error));
    });
    this.runtime.services.add(this.service);
    this.#starting = this.#start(this.#stopper.signal);
    this.#connecting = this.#starting;
    return this.#starting;
  }

  stop(close: (running: Running) => Promise<void>, failure?: unknown): Promise<void> {
    if (!this.#stopper) return this.#stopping;
    this.#stopper.abort();
    this.#stopper = undefined;
    this.#stopping = this.#stop(close, this.#settle, failure);
    return this.#stopping;
  }

  async #start(signal: AbortSignal): Promise<void> {
    await this.#stopping;
    try {
      this.#running = await this.open();
    } catch (error) {
      if (hasCode(error, 'UNAVAILABLE')) {
        this.runtime.logger.warn({}, `${error.message} Will keep trying.`);
        this.#connecting = this.#keepTrying(signal);
        return;
      }
      this.#stopper = undefined;
      this.runtime.services.delete(this.service);
      this.#settle?.();
      throw error;
    }
  }

  async #keepTrying(signal: AbortSignal): Promise<void> {
    for (await sleep(RETRY_MS, signal); !signal.aborted; await sleep(RETRY_MS, signal)) {
      try {
        this.#running = await this.open();
        return this.runtime.logger.info({}, 'Connected.');
      } catch (error) {
        if (!hasCode(error, 'UNAVAILABLE')) return void this.stop(async () => {}, error);
      }
    }
  }

  async #stop(
    close: (running: Running) => Promise<void>,
    settle?: (error?: unknown) => void,
    failure?: unknown,
  ): Promise<void> {
    const closeRunning = async (): Promise<void> => {
      const running = this.#running;
      this.#running = undefined;
      if (running) await close(running);
    };
    const connecting = this.#connecting.catch(() => {});
    if (await within(ABANDON_START_MS, connecting)) await closeRunning();
    else void connecting.then(closeRunning);
    if (!this.#stopper) this.runtime.services.delete(this.service);
    settle?.(failure);
  }
}
