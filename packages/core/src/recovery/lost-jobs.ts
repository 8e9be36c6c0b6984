import { noteQueue, QUEUE } from '../queues/queue-entries.ts';
import type { Host } from '../running/context.ts';
import { unqueue } from '../state/transitions.ts';
import { inParts } from '../store/batcher.ts';
import type { Entry } from '../store/contract.ts';
import { deleteEntry, updateRow } from '../store/writes.ts';
import type { Transport } from '../transport/contract.ts';
import { JOB, type JobData, queuedIn } from '../transport/jobs.ts';

/**
 * Past its deadline, a job that the transport does not hold was lost or never sent. Its unclaimed members
 * go back to scheduled. A transport error means "unknown", not "lost": that queue is left for the next round.
 * Resolves to how many went back.
 */
export async function recoverLostJobs(host: Host, transport: Transport, signal?: AbortSignal): Promise<number> {
  let recovered = 0;
  const failures = new Map<string, unknown>();
  const now = host.client.clock.now();
  // A deadline is a lease after the job was made, which is after its operations fell due.
  for await (const old of host.client.scan<JobData>(JOB, now - host.runtime.settings.lease)) {
    const page = old.filter(({ data }) => data.deadline <= now);
    for (const queue of new Set(page.map((entry) => entry.data.queue))) {
      if (failures.has(queue)) continue;
      // A queue that was deleted just as this job was sent to it would be unknown to workers.
      if (!(await host.client.store.entries(QUEUE, [queue]))[0]) await noteQueue(host.client, queue);
      const entries = page.filter((entry) => entry.data.queue === queue);
      const held = await transport
        .holds(
          queue,
          entries.map(({ data }) => data.id),
        )
        .catch((error: unknown) => void failures.set(queue, error));
      const lost = entries.filter((_, index) => held && !held[index]);
      for (const some of inParts(lost, 20)) {
        const counts = await Promise.all(some.map((entry) => takeBack(host, entry)));
        recovered += counts.reduce((sum, count) => sum + count, 0);
      }
    }
    if (signal?.aborted) break;
  }
  if (recovered > 0) {
    host.runtime.logger.warn(
      { recovered },
      `${recovered} queued operations had lost their job, and will be queued again.`,
    );
  }
  if (failures.size > 0) throw [...failures.values()][0];
  return recovered;
}

/** Deleting the entry is conditional: a worker that handed the members on in other jobs has deleted it already. */
async function takeBack({ client }: Host, entry: Entry<JobData>): Promise<number> {
  const rows = await queuedIn(client, entry.data.origin, entry.data.ids);
  const won = await client.commit([deleteEntry(entry, entry), ...rows.map((row) => updateRow(row, unqueue(row)))]);
  return won ? rows.length : 0;
}
