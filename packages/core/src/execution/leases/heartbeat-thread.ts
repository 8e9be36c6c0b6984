import { url as inspectorUrl } from 'node:inspector';
import { Worker as Thread } from 'node:worker_threads';
import { clearInterval, setInterval } from '../../base/async/node-timers.ts';
import type { Logger } from '../../base/logger.ts';
import { describeThrown } from '../../base/values/thrown.ts';
import type { Registry } from '../../definition/registry.ts';
import { CALLING } from './blocker.ts';
import { beatInterval, type Lease } from './lease.ts';
import type { HeartbeatThreadData } from './pulse.ts';

/** The script of the heartbeat thread, and what it needs to open the store for itself. */
export interface ThreadSettings {
  readonly script: () => URL;
  readonly data: unknown;
}

/** Starts the thread that renews the lease while the event loop is blocked. See `backup-heartbeat.ts`. */
export class HeartbeatThread {
  readonly #thread: Thread | undefined;
  readonly #pulser: NodeJS.Timeout | undefined;

  constructor(
    {
      thread,
      registry,
      leaseMs,
      logger,
    }: { thread: ThreadSettings | undefined; registry: Registry; leaseMs: number; logger: Logger },
    lease: Lease,
  ) {
    if (!thread) return;
    const pulse = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
    const pulseMs = Math.min(beatInterval(leaseMs) / 2, 500);
    const workerData: HeartbeatThreadData = {
      pulse,
      pulseMs,
      calling: CALLING,
      lease: { id: lease.id, length: leaseMs, data: lease.data },
      withOnFailure: registry.namesWithOnFailure,
      debugging: inspectorUrl() !== undefined,
      store: thread.data,
    };
    this.#pulser = setInterval(() => Atomics.add(pulse, 0, 1), pulseMs).unref();
    // The user's loaders and preloads are meant for the main thread. But under Yarn's Plug'n'Play, no package loads without Yarn's.
    const env = process.versions.pnp ? process.env : { ...process.env, NODE_OPTIONS: '' };
    const warn = (error: unknown): void => {
      const message = `There is no heartbeat thread, so a run that blocks the event loop for longer than the lease may be started twice. If the app is bundled, leave operant external. ${describeThrown(error).message}`;
      logger.warn({}, message);
    };
    try {
      this.#thread = new Thread(thread.script(), { workerData, execArgv: [], env }).on('error', warn);
      this.#thread.unref();
    } catch (error) {
      warn(error);
    }
  }

  async stop(): Promise<void> {
    clearInterval(this.#pulser);
    await this.#thread?.terminate();
  }
}
