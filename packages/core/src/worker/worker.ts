import { Lifecycle, type Startable } from '../lifecycle.ts';
import { DEFAULT_GRACE } from '../running/runner.ts';
import type { Runtime } from '../runtime.ts';
import { Crew } from './crew.ts';
import {
  parseGrace,
  parseWorkerOptions,
  type StopOptions,
  type WorkerOptions,
  type WorkerSettings,
} from './options.ts';

/** Takes jobs and calls `run()`. */
export interface Worker extends Startable {
  /** Lets running operations end, and puts back those that outlast the grace. */
  stop(options?: StopOptions): Promise<void>;
}

export class WorkerService extends Lifecycle<Crew> implements Worker {
  readonly #settings: WorkerSettings;

  constructor(runtime: Runtime, options: WorkerOptions) {
    super(runtime);
    this.#settings = parseWorkerOptions(options);
  }

  async stop(options: StopOptions = {}): Promise<void> {
    const grace = parseGrace(options);
    return this.stopWith((crew) => crew.stop(grace));
  }

  protected open(): Promise<Crew> {
    return Crew.start(
      this.runtime,
      this.#settings,
      (failure) => void this.stopWith((crew) => crew.stop(DEFAULT_GRACE), failure),
    );
  }
}
