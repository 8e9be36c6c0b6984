/** What an Operator does with the jobs that the store has made of due rows. */

import { countBy } from 'es-toolkit';
import { chunkByWeight } from '../base/async/chunk-by-weight.ts';
import { defined } from '../base/errors.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import { forgetJob, recordJob } from '../jobs/job-entries.ts';
import type { Demand } from '../jobs/packing.ts';
import { byUrgency, pack } from '../jobs/packing.ts';
import type { Row } from '../model/row.ts';
import { MOST_IN_A_JOB } from '../ports/job-entry.ts';
import type { EntryWrite, TakenJob } from '../ports/store.ts';
import type { Job } from '../ports/transport.ts';

/**
 * The rows that are still queued in these jobs. A part is about one job's worth, so that rows are let go of soon after
 * they are decoded, and it fits the budget of a read.
 */
export async function* rowsOfTaken(store: StoreGateway, taken: readonly TakenJob[]): AsyncGenerator<Row[]> {
  for (const jobs of chunkByWeight(taken, ({ ids }) => ids.length / MOST_IN_A_JOB)) {
    const origins = new Set(jobs.map(({ id }) => id));
    const ids = ([] as string[]).concat(...jobs.map((job) => job.ids));
    const texts = ([] as (string | null)[]).concat(...jobs.map((job) => job.texts));
    while (ids.length > 0) {
      const part = await store.driver.readPacked(ids, store.detailToRun(), texts);
      const rows: Row[] = [];
      for (let index = 0; index < part.length; index++) {
        const packed = part[index];
        const row = packed ? store.driver.unpack(ids[index] as string, packed) : undefined;
        if (row?.job && origins.has(row.job)) rows.push(row);
      }
      ids.splice(0, part.length);
      texts.splice(0, part.length);
      yield rows;
    }
  }
}

/** Packs the rows of each origin by themselves. */
export function packTaken(rows: readonly Row[], demand: Demand): Row[][] {
  const packs: Row[][] = [];
  for (let start = 0, end = 1; start < rows.length; end++) {
    if (rows[end]?.job === rows[start]?.job) continue;
    packs.push(...pack(rows.slice(start, end), demand));
    start = end;
  }
  return packs.sort(([a], [b]) => byUrgency(defined(a), defined(b)));
}

/**
 * Gives the jobs to send, and the writes that make the entries agree with them. An origin that was packed into a single
 * job keeps its id and its entry, so the usual page needs no write.
 */
export function replaceTaken(
  taken: readonly TakenJob[],
  packed: readonly Job[],
  deadline: number,
): { jobs: Job[]; writes: EntryWrite[] } {
  const pieces = countBy(packed, ({ origin }) => origin);
  const jobs = packed.map((job) => (pieces[job.origin] === 1 ? { ...job, id: job.origin } : job));
  const writes = [
    ...taken.filter(({ id }) => pieces[id] !== 1).map(({ id }) => forgetJob({ id, origin: id })),
    ...jobs.filter(({ id, origin }) => id !== origin).map((job) => recordJob(job, deadline)),
  ];
  return { jobs, writes };
}
