/** What an Operator does with the items of batches that the store has just queued. */

import { isNotNil, uniq } from 'es-toolkit';
import { defined } from '../base/errors.ts';
import type { Registry } from '../definition/registry.ts';
import type { QueuedJob } from '../jobs/job-entries.ts';
import { newJob, recordJob } from '../jobs/job-entries.ts';
import { cutIntoBatches } from '../jobs/packing.ts';
import type { Policy } from '../model/policy.ts';
import type { Row } from '../model/row.ts';
import { enqueue, isQueuedIn, jointOrigin, withFeatureState } from '../model/transitions.ts';
import { commonWaitlist, runsAlone } from '../model/waitlists.ts';
import type { Job } from '../ports/transport.ts';
import type { OperatorContext } from './context.ts';

/** A job's key has the ids of all its origins, and must stay short. */
const MOST_ORIGINS = 20;

/** Gives jobs for the batches that are full, whose rows need no write, and the other items, each with the waitlist on which it is to gather. */
export function gatherBatches(
  rows: readonly Row[],
  registry: Registry,
  now: number,
): { jobs: Job[]; rest: Map<Row, string> } {
  const groups = new Map<Policy, Map<string | undefined, Row[]>>();
  for (const row of rows) {
    const ofPolicy = groups.get(row.policy) ?? defined(groups.set(row.policy, new Map()).get(row.policy));
    ofPolicy.get(row.features?.batch)?.push(row) ?? ofPolicy.set(row.features?.batch, [row]);
  }
  const [jobs, rest]: [Job[], Map<Row, string>] = [[], new Map()];
  for (const [policy, ofPolicy] of groups) {
    const { batch } = registry.require(policy.name).policy;
    for (const items of ofPolicy.values()) {
      const { full, rest: left } = cutIntoBatches(items, defined(batch).size);
      for (const members of full) {
        const origins = uniq(members.map(({ job }) => defined(job)));
        if (origins.length > MOST_ORIGINS) left.push(...members);
        else jobs.push({ ...newJob(members, now), origin: jointOrigin(origins) });
      }
      const waitlist = left[0] && waitlistOfItem(left[0], registry);
      for (const row of left) rest.set(row, defined(waitlist));
    }
  }
  return { jobs, rest };
}

/** By its class as that is now. Undefined if it is not to be in a batch. */
export function waitlistOfItem(row: Row, registry: Registry): string | undefined {
  const { name, batch } = registry.require(row.policy.name).policy;
  return batch && !runsAlone(row) ? commonWaitlist({ ...row.policy, name, batch }, row.features) : undefined;
}

/** Moves items to a job of their own, with their waitlists. The job is never sent: its entry is for recovery, until they are handed over. */
export async function joinWaitlists(
  { store, leaseMs }: OperatorContext,
  items: ReadonlyMap<Row, string>,
): Promise<QueuedJob> {
  const now = store.clock.now();
  const rows = [...items.keys()];
  const job = newJob(rows, now);
  const move = (row: Row): Promise<Row | undefined> =>
    store.update(row, (found) =>
      isQueuedIn(found, defined(row.job))
        ? enqueue(withFeatureState(found, { line: items.get(row) }), job.id, now)
        : undefined,
    );
  await store.commit([recordJob(job, now + leaseMs)]);
  return { job, members: (await Promise.all(rows.map(move))).filter(isNotNil) };
}
