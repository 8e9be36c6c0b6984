/** Queued operations have no index. They are found through the entries of their jobs. */

import type { Row } from '../state/row.ts';
import { isQueuedIn } from '../state/transitions.ts';
import type { StoreClient } from '../store/client.ts';
import type { Entry, Page, PageQuery, Store } from '../store/contract.ts';
import { project, type ReadSome, readInParts } from '../store/read-budget.ts';
import { JOB, type JobData, queuedIn } from '../transport/jobs.ts';

/** A page is read from ever more entries, until it has enough. The last size has room for all the pieces of two jobs. */
const SCAN_SIZES = [8, 64, 512];
const MOST_IDS_SCANNED = 10_000;
/** Sorts after the place of every row. */
const END = '~';

/** The entries that come from one origin. */
interface Family {
  readonly at: number;
  readonly origin: string;
  readonly queue: string;
  readonly ids: string[];
}

/** By the time of their job, and within that by their own. A mark's key is the job's origin and the row's place. */
export async function queuedPage(store: Store, query: PageQuery): Promise<Page> {
  const { after, limit } = query;
  const [resumed, place = ''] = after?.key.split('/') ?? [];
  const { families, isLast } = await familiesFor(store, query, resumed);
  const wanted = families.filter(({ queue }) => queue === (query.queue ?? queue));
  const members = wanted.flatMap(({ at, origin, ids }) => ids.map((id) => ({ at, origin, id })));
  const read: ReadSome = (ids) => store.read(ids);
  // The order comes from the rows, which may be too large to hold together. So those of the page are read again.
  const placed = await project(
    readInParts(
      read,
      members.map(({ id }) => id),
    ),
    (row, index) => {
      const { at, origin, id } = members[index] as (typeof members)[number];
      const isListed = isQueuedIn(row, origin) && (origin !== resumed || placeOf(row) > place);
      return isListed ? [{ id, origin, mark: { at, key: `${origin}/${placeOf(row)}` } }] : [];
    },
  );
  const listed = placed.flat().sort((a, b) => a.mark.at - b.mark.at || (a.mark.key < b.mark.key ? -1 : 1));
  const rows = await read(listed.slice(0, limit).map(({ id }) => id));
  const items = rows.flatMap((row, index) => {
    const { origin, mark } = listed[index] as (typeof listed)[number];
    return isQueuedIn(row, origin) ? [{ row, mark }] : [];
  });
  if (listed.length > rows.length) return { items, next: listed[rows.length - 1]?.mark };
  const last = families.at(-1);
  return { items, next: last && !isLast ? { at: last.at, key: `${last.origin}/${END}` } : undefined };
}

/** For each of these queues, the earliest time of its queued operations, or Infinity. */
export async function earliestQueued(client: StoreClient, queues: readonly string[]): Promise<Map<string, number>> {
  const earliest = new Map(queues.map((queue) => [queue, Infinity]));
  if (queues.length === 0) return earliest;
  for await (const page of client.scan<JobData>(JOB)) {
    for (const { at, data } of page) {
      const known = earliest.get(data.queue) ?? -Infinity;
      if (at >= known) continue;
      const rows = await queuedIn(client, data.origin, data.ids);
      earliest.set(data.queue, Math.min(known, ...rows.map((row) => row.shouldRunAt)));
    }
    if (Math.max(...earliest.values()) <= (page.at(-1) as Entry).at) break;
  }
  return earliest;
}

function placeOf({ shouldRunAt, position }: Row): string {
  return `${shouldRunAt}`.padStart(15, '0') + position;
}

/** Whole families, from the resumed one on, and no more than a page needs. */
async function familiesFor(
  store: Store,
  { after, limit, queue }: PageQuery,
  resumed = '',
): Promise<{ families: Family[]; isLast: boolean }> {
  let families: Family[] = [];
  for (const size of SCAN_SIZES) {
    const { entries, next } = await store.scan(JOB, {
      after: after && { at: after.at, key: resumed },
      limit: size,
    });
    families = [];
    for (const { at, data } of entries as Entry<JobData>[]) {
      if (families.at(-1)?.origin === data.origin) families.at(-1)?.ids.push(...data.ids);
      else families.push({ at, origin: data.origin, queue: data.queue, ids: [...data.ids] });
    }
    // The scan may have ended among the pieces of its last job.
    if (next) families.pop();

    let [found, scanned] = [0, 0];
    for (const [index, family] of families.entries()) {
      if (family.origin === resumed) continue;
      scanned += family.ids.length;
      if (family.queue === (queue ?? family.queue)) found += family.ids.length;
      if (found >= limit || scanned >= MOST_IDS_SCANNED)
        return { families: families.slice(0, index + 1), isLast: false };
    }
    if (!next) return { families, isLast: true };
  }
  return { families, isLast: false };
}
