import { url as inspectorUrl } from 'node:inspector';
import { Worker as Thread } from 'node:worker_threads';
import type { Runtime } from '../runtime.ts';
import { clearInterval, setInterval } from '../time/timers.ts';
import { describeThrown } from '../values/thrown.ts';
import { CALLING } from './blocker.ts';
import { beatInterval, type Lease } from './lease.ts';
import type { WatchdogData } from './pulse.ts';

/** Starts the thread that renews the lease while the event loop is blocked. See `stand-in.ts`. */
export class Watchdog {
  readonly #thread: Thread | undefined;
  readonly #pulser: NodeJS.Timeout | undefined;

  constructor({ settings, logger }: Runtime, lease: Lease) {
    if (!settings.thread) return;
    const pulse = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
    const pulseMs = Math.min(beatInterval(settings.lease) / 2, 500);
    const workerData: WatchdogData = {
      pulse,
      pulseMs,
      calling: CALLING,
      lease: { id: lease.id, length: settings.lease, data: lease.data },
      debugging: inspectorUrl() !== undefined,
      store: settings.thread.data,
    };
    this.#pulser = setInterval(() => Atomics.add(pulse, 0, 1), pulseMs).unref();
    // The user's loaders and preloads are meant for the main thread.
    const env = { ...process.env, NODE_OPTIONS: '' };
    const warn = (error: unknown): void => {
      const message = `There is no heartbeat thread, so a run that blocks the event loop for longer than the lease may be started twice. If the app is bundled, leave operant external. ${describeThrown(error).message}`;
      logger.warn({}, message);
    };
    try {
      this.#thread = new Thread(settings.thread.script(), { workerData, execArgv: [], env }).on('error', warn);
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
