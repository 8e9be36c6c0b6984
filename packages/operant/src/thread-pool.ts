import { availableParallelism } from 'node:os';
import {
  type Caller,
  checkInteger,
  checkKeys,
  type Definition,
  defined,
  describeThrown,
  Lazy,
  type Logger,
  OperantError,
  type ThreadPool,
  type ThreadTask,
} from '@operant/core';
import { Semaphore } from 'es-toolkit';
import type { Piscina } from 'piscina';
import { type Address, projectRoot } from './address.ts';
import { entryScript, fileUrlOf, type PoolData } from './thread-data.ts';
import { withoutFunctions } from './without-functions.ts';

export interface ThreadOptions {
  /** The most threads in one process. Default: one for each core. */
  max?: number;
  /** The most heap for each, in MB. Default: as for the process. */
  memory?: number;
}

/** Of `createOperant`'s options, what the pool needs. The rest that can be copied is passed on. */
interface AppOptions {
  readonly store: Address;
  readonly operations: unknown;
  readonly threads?: ThreadOptions;
  readonly container?: unknown;
  readonly middleware?: unknown;
  readonly logger?: unknown;
}

const IDLE_MS = 60_000;

/** An app's threads, on piscina. Nothing is loaded or started until a class needs them. */
export class Threads implements ThreadPool {
  readonly #pool: Lazy<Piscina>;
  /** Tasks wait here, because piscina starts no thread for those in its own queue when one has been ended. */
  readonly #free: Semaphore;
  readonly #unreserved: Semaphore;
  #classes: readonly Definition[] = [];

  /** `caller` made the app. */
  constructor(options: AppOptions, caller: Caller, logger: Logger) {
    const { threads = {}, store, operations, container, middleware: _middleware, logger: _logger, ...rest } = options;
    checkKeys('threads', threads, ['max', 'memory']);
    const max = checkInteger('max in threads', threads.max ?? availableParallelism(), 1, 1000);
    const memory =
      threads.memory === undefined
        ? undefined
        : checkInteger('memory in threads, in MB,', threads.memory, 64, Infinity);
    this.#free = new Semaphore(max);
    this.#unreserved = new Semaphore(max);
    const globs = [operations].flat().filter((item) => typeof item === 'string');
    const root = globs.length > 0 ? projectRoot() : '';

    this.#pool = new Lazy(async () => {
      const isolated = this.#classes.filter(({ threadFile }) => threadFile);
      const workerData: PoolData = {
        store: withoutFunctions(store) as Address,
        options: withoutFunctions(rest) as PoolData['options'],
        globs,
        root,
        appFile: caller.isTopLevel() && caller.file !== undefined ? fileUrlOf(caller.file) : undefined,
        entryFile: entryScript(),
        hasOwnContainer: container !== undefined,
        names: this.#classes.map(({ policy }) => policy.name),
        classes: isolated.map(({ label, policy, threadFile }) => ({
          label,
          name: policy.name,
          file: fileUrlOf(defined(threadFile)),
        })),
      };
      const { Piscina } = await import('piscina');
      const pool = new Piscina({
        filename: new URL('./run-thread.js', import.meta.url).href,
        workerData,
        minThreads: 1,
        maxThreads: max,
        idleTimeout: IDLE_MS,
        resourceLimits: { maxOldGenerationSizeMb: memory },
        // Otherwise an idle thread blocks its event loop, and with it its connections.
        atomics: 'disabled',
        recordTiming: false,
      });
      pool.on('error', (error) =>
        logger.error({ error: describeThrown(error) }, 'A thread died between two runs, and is replaced.'),
      );
      try {
        await pool.run(undefined);
        return pool;
      } catch (cause) {
        await pool.destroy();
        throw new OperantError('INVALID_CONFIG', `A thread could not be started. ${describeThrown(cause).message}`, {
          cause,
        });
      }
    });
  }

  async start(classes: readonly Definition[]): Promise<void> {
    this.#classes = classes;
    await this.#pool.get();
  }

  async reserve(): Promise<() => void> {
    await this.#unreserved.acquire();
    return () => this.#unreserved.release();
  }

  async run(task: ThreadTask, signal: AbortSignal): Promise<unknown> {
    await this.#free.acquire();
    try {
      return await defined(this.#pool.value).run(task, { signal, transferList: [task.port] });
    } finally {
      this.#free.release();
    }
  }

  close(): Promise<void> {
    return this.#pool.reset((pool) => pool.destroy());
  }
}
