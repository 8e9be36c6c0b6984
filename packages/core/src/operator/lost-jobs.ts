import { chunk, sumBy } from 'es-toolkit';
import type { StoreGateway } from '../commit/gateway.ts';
import { queuedIn } from '../jobs/job-entries.ts';
import { noteQueues } from '../jobs/queue-entries.ts';
import { unqueue } from '../model/moves.ts';
import type { JobData } from '../ports/job-entry.ts';
import { JOB } from '../ports/job-entry.ts';
import type { Entry } from '../ports/store.ts';
import { deleteEntry, updateRow } from '../ports/writes.ts';
import type { OperatorContext } from './context.ts';

/**
 * Past its deadline, a job that the transport does not hold was lost or never sent. Its unclaimed members
 * go back to scheduled. A transport error means "unknown", not "lost": that queue is left for the next round.
 * Resolves to how many went back.
 */
export async function recoverLostJobs(
  { store, transport, logger, leaseMs }: OperatorContext,
  signal?: AbortSignal,
): Promise<number> {
  let recovered = 0;
  const failures = new Map<string, unknown>();
  const now = store.clock.now();
  // A deadline is a lease after the job was made, which is after its operations fell due.
  for await (const old of store.scan<JobData>(JOB, now - leaseMs)) {
    const page = old.filter(({ data }) => data.deadline <= now);
    for (const queue of new Set(page.map((entry) => entry.data.queue))) {
      if (failures.has(queue)) continue;
      // A queue that was deleted just as this job was sent to it would be unknown to workers.
      await noteQueues(store, [queue]);
      const entries = page.filter((entry) => entry.data.queue === queue);
      const held = await transport
        .holds(
          queue,
          entries.map(({ data }) => data.id),
        )
        .catch((error: unknown) => void failures.set(queue, error));
      const lost = entries.filter((_, index) => held && !held[index]);
      for (const some of chunk(lost, 20)) {
        const counts = await Promise.all(some.map((entry) => takeBackJob(store, entry)));
        recovered += sumBy(counts, (count) => count);
      }
    }
    if (signal?.aborted) break;
  }
  if (recovered > 0) {
    logger.warn({ recovered }, `${recovered} queued operations had lost their job, and will be queued again.`);
  }
  if (failures.size > 0) throw [...failures.values()][0];
  return recovered;
}

/** Deleting the entry is conditional: a worker that gave the members back in other jobs has deleted it already. */
export async function takeBackJob(store: StoreGateway, entry: Entry<JobData>): Promise<number> {
  const rows = await queuedIn(store, entry.data.origin, entry.data.ids);
  const won = await store.commit([deleteEntry(entry, entry), ...rows.map((row) => updateRow(row, unqueue(row)))]);
  return won ? rows.length : 0;
}
