import { newJob, recordJob } from '../jobs/job-entries.ts';
import { end } from '../model/end.ts';
import { CRASHED } from '../model/endings.ts';
import { groupLaneOf, type Row } from '../model/row.ts';
import { awaitPermit, enqueue } from '../model/transitions.ts';
import type { Entry } from '../ports/store.ts';
import { FRONT, type Job } from '../ports/transport.ts';
import { deleteEntry, updateRow } from '../ports/writes.ts';
import type { CommitContext } from './context.ts';

/**
 * A claim made through `app.claim` has a lease of its own, which is an entry of this kind. The entry's time is when the
 * claim lapses, and its data is the operation's id.
 */
export const CLAIM = 'claim';
export const CLAIM_PREFIX = 'claim-';

export interface ExternalClaimContext extends CommitContext {
  readonly leaseMs: number;
  /** Never rejects. */
  sendRecordedJobs(jobs: readonly Job[]): Promise<void>;
}

/** Puts a claimed operation back at the front of its queue. It was queued already, so its hook is not called again. */
export async function requeue(context: ExternalClaimContext, row: Row, entry: Entry): Promise<boolean> {
  const { store, leaseMs } = context;
  const endClaim = deleteEntry(entry, entry);
  // Another start needs another permit.
  if (groupLaneOf(row) !== undefined) {
    const won = await store.commit([updateRow(row, awaitPermit(row, 'hooked')), endClaim]);
    if (won) await context.limiter.check(row);
    return won;
  }
  const now = store.clock.now();
  const job = { ...newJob([row], now), depth: FRONT };
  const won = await store.commit([updateRow(row, enqueue(row, job.id, now)), recordJob(job, now + leaseMs), endClaim]);
  if (won) await context.sendRecordedJobs([job]);
  return won;
}

/** Resolves to how many it took back. A lapsed claim needs no grace, because a late `ack` is refused by the store's clock. */
export async function recoverLapsedClaims(context: ExternalClaimContext): Promise<number> {
  const { store, events } = context;
  const takeBack = async (entry: Entry<string>): Promise<boolean> => {
    const row = await store.readOne(entry.data);
    if (row?.lease !== entry.key) return store.commit([deleteEntry(entry, entry)]).then(() => false);
    if (row.policy.onInterrupt === 'retry') return requeue(context, row, entry);
    const failed = end(row, CRASHED, store.clock.now(), context.registry.classFor(row.policy)?.hasOnFailure);
    const won = await store.commit([updateRow(row, failed), deleteEntry(entry, entry)]);
    if (won) events.ended(failed, CRASHED);
    return won;
  };
  let recovered = 0;
  for await (const page of store.scan<string>(CLAIM, store.clock.now())) {
    recovered += (await Promise.all(page.map(takeBack))).filter(Boolean).length;
  }
  return recovered;
}
