import { Lifecycle, type Startable } from '../lifecycle.ts';
import type { Runtime } from '../runtime.ts';
import { Crew } from './crew.ts';
import { DEFAULT_GRACE, parseGrace, parseWorkerOptions, type StopOptions, type WorkerOptions } from './options.ts';

/** Takes jobs and calls `run()`. */
export interface Worker extends Startable {
  /** Lets running operations end, and puts back those that outlast the grace. */
  stop(options?: StopOptions): Promise<void>;
}

export function createWorker(runtime: Runtime, options: WorkerOptions): Worker {
  const settings = parseWorkerOptions(options);
  const stop = (grace: number, failure?: unknown): Promise<void> => lifecycle.stop((crew) => crew.stop(grace), failure);
  const worker: Worker = {
    start: () => lifecycle.start(),
    stop: async (stopOptions = {}) => stop(parseGrace(stopOptions)),
    get isRunning(): boolean {
      return lifecycle.isRunning;
    },
    get ready(): Promise<boolean> {
      return lifecycle.ready;
    },
    get done(): Promise<void> {
      return lifecycle.done;
    },
  };
  const lifecycle = new Lifecycle<Crew>(runtime, worker, () =>
    Crew.start(runtime, settings, (error) => void stop(DEFAULT_GRACE, error)),
  );
  return worker;
}
