import { hasCode } from './errors.ts';
import { inFreshContext } from './running/fresh-context.ts';
import type { Runtime, Service } from './runtime.ts';
import { sleep, within } from './time/waiting.ts';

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
interface Term<Running> {
  readonly stopper: AbortController;
  readonly started: Promise<unknown>;
  /** Undefined if it never got to work. */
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
export abstract class Lifecycle<Running> implements Startable, Service {
  #term: Term<Running> | undefined;

  constructor(protected readonly runtime: Runtime) {}

  abstract stop(): Promise<void>;

  protected abstract open(): Promise<Running>;

  get isRunning(): boolean {
    return !!this.#term?.opened && !this.#term.stopped;
  }

  get ready(): Promise<boolean> {
    return Promise.resolve(this.#term?.running).then(Boolean);
  }

  get done(): Promise<void> {
    return this.#term?.done ?? Promise.resolve();
  }

  async start(): Promise<void> {
    this.runtime.checkOpen();
    if (!this.#term || this.#term.stopped) {
      // Its loops and connections outlive the request that started it.
      this.#term = inFreshContext(() => this.#begin(this.#term?.stopped));
    }
    await this.#term.started;
  }

  protected stopWith(close: (running: Running) => Promise<void>, failure?: unknown): Promise<void> {
    return this.#term ? this.#end(this.#term, close, failure) : Promise.resolve();
  }

  #begin(previous: Promise<void> | undefined): Term<Running> {
    this.runtime.services.add(this);
    const stopper = new AbortController();
    let settle: Term<Running>['settle'] = () => {};
    const done = new Promise<void>((resolve, reject) => {
      settle = (failure): void => (failure === undefined ? resolve() : reject(failure));
    });
    const giveUp = (failure?: unknown): undefined => void this.#end(term, async () => {}, failure);
    const started = Promise.resolve(previous).then(() => this.#tryOpen(true));
    const running = started.then(
      (opened) => opened ?? this.#keepTrying(stopper.signal).catch(giveUp),
      () => giveUp(),
    );
    const term: Term<Running> = { stopper, started, running, done, settle };
    void running.then((opened) => {
      term.opened = !!opened;
    });
    return term;
  }

  #tryOpen(first: boolean): Promise<Running | undefined> {
    return this.open().catch((error: unknown) => {
      if (!hasCode(error, 'UNAVAILABLE')) throw error;
      if (first) this.runtime.logger.warn({}, `${error.message} Will keep trying.`);
      return undefined;
    });
  }

  async #keepTrying(signal: AbortSignal): Promise<Running | undefined> {
    for (await sleep(RETRY_MS, signal); !signal.aborted; await sleep(RETRY_MS, signal)) {
      const running = await this.#tryOpen(false);
      if (!running) continue;
      this.runtime.logger.info({}, 'Connected.');
      return running;
    }
    return undefined;
  }

  /** One that is still connecting is not waited for long. It is closed as soon as it has opened. */
  #end(term: Term<Running>, close: (running: Running) => Promise<void>, failure: unknown): Promise<void> {
    const end = async (): Promise<void> => {
      term.stopper.abort();
      const closed = term.running.then((running) => running && close(running));
      if (await within(ABANDON_START_MS, term.running)) await closed;
      if (this.#term === term) this.runtime.services.delete(this);
      term.settle(failure);
    };
    term.stopped ??= end();
    return term.stopped;
  }
}
