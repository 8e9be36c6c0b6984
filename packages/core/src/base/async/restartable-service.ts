import { hasCode } from '../errors.ts';
import { checkNoOptions } from '../input/checks.ts';
import type { Logger } from '../logger.ts';
import type { AppLifetime, Service } from './app-lifetime.ts';
import { inFreshContext } from './fresh-context.ts';
import { sleep, within } from './waiting.ts';

const RETRY_MS = 500;
const ABANDON_START_MS = 1000;

/** What Operators and workers have in common. */
export interface Startable {
  /** Resolves once it is at work or, if a back end is down, once it is waiting for that. */
  start(): Promise<void>;
  /** Whether it is at work now: started, connected, and not stopping. */
  readonly isRunning: boolean;
  /** Resolves to true once it is at work, or to false if it stopped before that. */
  readonly ready: Promise<boolean>;
  /** Resolves when it has stopped. Rejects if it gave up, which ends the process unless it is handled. */
  readonly done: Promise<void>;
}

/** The time from one `start` to its `stop`. */
interface Activation<Running> {
  readonly stopper: AbortController;
  readonly started: Promise<unknown>;
  /** Resolves to undefined if the service was stopped, or gave up, before it had connected. */
  readonly running: Promise<Running | undefined>;
  readonly done: Promise<void>;
  readonly settle: (failure?: unknown) => void;
  opened?: boolean;
  stopped?: Promise<void>;
}

/**
 * Starting and stopping. A mistake in the set-up rejects `start`. A back end that is down does not:
 * the service starts by itself when it is back.
 */
export abstract class RestartableService<Running> implements Startable, Service {
  #activation: Activation<Running> | undefined;

  constructor(
    protected readonly lifetime: AppLifetime,
    private readonly logger: Logger,
  ) {}

  abstract stop(): Promise<void>;

  protected abstract open(): Promise<Running>;

  get isRunning(): boolean {
    return !!this.#activation?.opened && !this.#activation.stopped;
  }

  get ready(): Promise<boolean> {
    return Promise.resolve(this.#activation?.running).then(Boolean);
  }

  get done(): Promise<void> {
    return this.#activation?.done ?? Promise.resolve();
  }

  async start(...rest: []): Promise<void> {
    checkNoOptions('start()', rest);
    this.lifetime.checkOpen();
    if (!this.#activation || this.#activation.stopped) {
      // Its loops and connections outlive the request that started it.
      this.#activation = inFreshContext(() => this.#begin(this.#activation?.stopped));
    }
    await this.#activation.started;
  }

  protected stopWith(close: (running: Running) => Promise<void>, failure?: unknown): Promise<void> {
    return this.#activation ? this.#end(this.#activation, close, failure) : Promise.resolve();
  }

  #begin(previous: Promise<void> | undefined): Activation<Running> {
    this.lifetime.services.add(this);
    const stopper = new AbortController();
    let settle: Activation<Running>['settle'] = () => {};
    const done = new Promise<void>((resolve, reject) => {
      settle = (failure): void => (failure === undefined ? resolve() : reject(failure));
    });
    const giveUp = (failure?: unknown): undefined => void this.#end(activation, async () => {}, failure);
    const started = Promise.resolve(previous).then(() => this.#tryOpen(true));
    const running = started.then(
      (opened) => opened ?? this.#keepTrying(stopper.signal).catch(giveUp),
      () => giveUp(),
    );
    const activation: Activation<Running> = { stopper, started, running, done, settle };
    void running.then((opened) => {
      activation.opened = !!opened;
    });
    return activation;
  }

  #tryOpen(first: boolean): Promise<Running | undefined> {
    return this.open().catch((error: unknown) => {
      if (!hasCode(error, 'UNAVAILABLE')) throw error;
      if (first) this.logger.warn({}, `${error.message} Will keep trying.`);
      return undefined;
    });
  }

  async #keepTrying(signal: AbortSignal): Promise<Running | undefined> {
    for (await sleep(RETRY_MS, signal); !signal.aborted; await sleep(RETRY_MS, signal)) {
      const running = await this.#tryOpen(false);
      if (!running) continue;
      this.logger.info({}, 'Connected.');
      return running;
    }
    return undefined;
  }

  /** Stopping does not wait long for a service that is still connecting. That one is closed as soon as it has opened. */
  #end(activation: Activation<Running>, close: (running: Running) => Promise<void>, failure: unknown): Promise<void> {
    const end = async (): Promise<void> => {
      activation.stopper.abort();
      const closed = activation.running.then((running) => running && close(running));
      if (await within(ABANDON_START_MS, activation.running)) await closed;
      if (this.#activation === activation) this.lifetime.services.delete(this);
      activation.settle(failure);
    };
    activation.stopped ??= end();
    return activation.stopped;
  }
}
