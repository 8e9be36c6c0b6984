import type { Host } from '../running/context.ts';
import { laneOf } from '../state/lanes.ts';
import type { Row } from '../state/row.ts';
import { BATCH_WRITES } from '../store/access.ts';
import type { Write } from '../store/contract.ts';
import type { Job } from '../transport/contract.ts';
import { queueInJob } from '../transport/jobs.ts';
import { groupedBy, pack } from '../transport/packing.ts';
import type { Survey } from '../transport/survey.ts';

/** A job, and its operations as they were written. */
export interface Pack {
  readonly job: Job;
  readonly members: Row[];
}

export function isLimited({ ties }: Row): boolean {
  return ties?.line !== undefined;
}

/**
 * Commits due rows as queued. A job and its members are one group, and if that loses a race, what is still due comes with
 * the next page. The rows of one line are in one group too, so that none joins it before one that is due earlier.
 */
export async function enqueueAll(
  { client, runtime }: Host,
  survey: Survey,
  rows: readonly Row[],
  moreAreDue: boolean,
): Promise<Pack[]> {
  await survey.refresh();
  const free = rows.filter((row) => !isLimited(row));
  const packs = pack(free, survey.demand(free.length, moreAreDue));
  await survey.announce(packs.map(([first]) => (first as Row).policy.queue));

  const now = client.clock.now();
  const commit = async (together: Row[][]): Promise<Pack[]> => {
    const jobs = together.map((due) => queueInJob(due, now, runtime.settings.lease));
    return (await client.commitUnlessLocked(([] as Write[]).concat(...jobs.map(({ writes }) => writes)))) ? jobs : [];
  };
  const commitLimited = (some: Row[]): Promise<Pack[]> => commit(groupedBy(some, ({ policy }) => policy));
  const commitLane = async (lane: Row[]): Promise<Pack[]> => {
    const all = await commitLimited(lane);
    return all.length > 0
      ? all
      : (await Promise.all(groupedBy(lane, ({ ties }) => ties?.line).map(commitLimited))).flat();
  };
  const lanes = groupedBy(rows.filter(isLimited), laneOf).map((lane) => lane.slice(0, BATCH_WRITES / 2));
  return (await Promise.all([...packs.map((due) => commit([due])), ...lanes.map(commitLane)])).flat();
}
