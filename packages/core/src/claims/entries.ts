import type { Runtime } from '../runtime.ts';
import type { Row } from '../state/row.ts';
import { end, enqueue, standInLine } from '../state/transitions.ts';
import type { StoreClient } from '../store/client.ts';
import type { Entry } from '../store/contract.ts';
import { deleteEntry, updateRow } from '../store/writes.ts';
import { FRONT } from '../transport/contract.ts';
import { newJob, recordJob } from '../transport/jobs.ts';

/** Each claim of an outside consumer is a lease of its own. The entry's time is when it lapses, and its data the id. */
export const CLAIM = 'claim';
export const CLAIM_PREFIX = 'claim-';

/** Puts a claimed operation back at the front of its queue. It was queued already, so its hook is not called again. */
export async function requeue(runtime: Runtime, client: StoreClient, row: Row, entry: Entry): Promise<boolean> {
  // Another start needs another place, which the limit gives out.
  if (row.ties?.line !== undefined) return client.commit([updateRow(row, standInLine(row)), deleteEntry(entry, entry)]);
  const now = client.clock.now();
  const job = { ...newJob([row], now), depth: FRONT };
  const group = [
    updateRow(row, enqueue(row, job.id, now)),
    recordJob(job, now + runtime.settings.lease),
    deleteEntry(entry, entry),
  ];
  if (!(await client.commit(group))) return false;
  // If the send fails, recovery finds the job's entry.
  await runtime
    .transport()
    .then((transport) => transport.send([job]))
    .catch(() => {});
  return true;
}

/** A late `ack` is refused by the store's clock, so a lapsed claim needs no grace. Resolves to how many went back. */
export async function recoverLapsedClaims(runtime: Runtime, client: StoreClient): Promise<number> {
  const takeBack = async (entry: Entry<string>): Promise<boolean> => {
    const row = await client.readOne(entry.data);
    if (row?.lease !== entry.key) return client.commit([deleteEntry(entry, entry)]).then(() => false);
    if (row.policy.onInterrupt === 'retry') return requeue(runtime, client, row, entry);
    const ending = { kind: 'crashed' } as const;
    const failed = end(row, ending, client.clock.now());
    const won = await client.commit([updateRow(row, failed), deleteEntry(entry, entry)]);
    if (won) runtime.events.ended(failed, ending);
    return won;
  };
  let recovered = 0;
  for await (const page of client.scan<string>(CLAIM, client.clock.now())) {
    recovered += (await Promise.all(page.map(takeBack))).filter(Boolean).length;
  }
  return recovered;
}
