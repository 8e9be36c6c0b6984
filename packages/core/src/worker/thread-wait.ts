import { within } from '../base/async/waiting.ts';
import type { ThreadPool } from '../execution/thread-protocol.ts';
import type { HeldJob } from '../jobs/held-job.ts';
import type { WorkerContext } from './context.ts';

/** How often a slot that waits for a thread considers giving its job back. */
const LOOK_MS = 1000;

/**
 * Calls `work` once a thread is free for the job, unless the job had better be given back before that. An operation that was
 * claimed sooner would count as started for its limits long before it ran, and a pause could not stop it.
 */
export async function withFreeThread(
  worker: WorkerContext,
  held: HeldJob,
  threads: ThreadPool,
  work: () => Promise<void>,
): Promise<void> {
  const isBatch = !!worker.runner.context.registry.find(held.job.name)?.policy.batch;
  const reservation = threads.reserve();
  try {
    while (!(await within(LOOK_MS, reservation))) {
      if (!worker.mayStart(held.job.queue)) return;
      // Other workers may have free threads for a part of the job.
      if (!isBatch && held.left > Math.max(held.leftInPermit, 1)) return await held.release(Math.ceil(held.left / 2));
    }
    await work();
  } finally {
    void reservation.then((endReservation) => endReservation());
  }
}
