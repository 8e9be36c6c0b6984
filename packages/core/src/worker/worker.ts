import { RestartableService, type Startable } from '../base/async/restartable-service.ts';
import { DEFAULT_GRACE } from '../execution/runner.ts';
import {
  parseGrace,
  parseWorkerOptions,
  type StopOptions,
  type WorkerOptions,
  type WorkerSettings,
} from './options.ts';
import { type WorkerDependencies, WorkerPool } from './pool.ts';

/** Takes jobs and calls `run()`. */
export interface Worker extends Startable {
  /** Lets running operations end, and puts back those that outlast the grace. */
  stop(options?: StopOptions): Promise<void>;
}

export class WorkerService extends RestartableService<WorkerPool> implements Worker {
  readonly #settings: WorkerSettings;

  constructor(
    private readonly dependencies: WorkerDependencies,
    options: WorkerOptions,
  ) {
    super(dependencies.lifetime, dependencies.logger);
    this.#settings = parseWorkerOptions(options);
  }

  async stop(options: StopOptions = {}): Promise<void> {
    const grace = parseGrace(options);
    return this.stopWith((pool) => pool.stop(grace));
  }

  protected open(): Promise<WorkerPool> {
    return WorkerPool.start(
      this.dependencies,
      this.#settings,
      (failure) => void this.stopWith((pool) => pool.stop(DEFAULT_GRACE), failure),
    );
  }
}
