/** Queued operations have no index. They are found through the entries of their jobs. */

import type { Row } from '../state/row.ts';
import { isQueuedIn } from '../state/transitions.ts';
import type { StoreClient } from '../store/client.ts';
import type { Entry, Page, PageQuery, Store } from '../store/contract.ts';
import { JOB, type JobData } from '../transport/jobs.ts';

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
  const rows = await store.read(wanted.flatMap(({ ids }) => ids));
  const items = wanted.flatMap(({ at, origin, ids }) =>
    rows
      .splice(0, ids.length)
      .filter((row) => isQueuedIn(row, origin))
      .filter((row) => origin !== resumed || placeOf(row) > place)
      .map((row) => ({ row, mark: { at, key: `${origin}/${placeOf(row)}` } }))
      .sort((a, b) => (a.mark.key < b.mark.key ? -1 : 1)),
  );
  if (items.length > limit) return { items: items.slice(0, limit), next: items[limit - 1]?.mark };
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
      const rows = (await client.read(data.ids)).filter((row) => isQueuedIn(row, data.origin));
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
    const entries = (await store.scan(JOB, {
      after: after && { at: after.at, key: resumed },
      limit: size,
    })) as Entry<JobData>[];
    families = [];
    for (const { at, data } of entries) {
      if (families.at(-1)?.origin === data.origin) families.at(-1)?.ids.push(...data.ids);
      else families.push({ at, origin: data.origin, queue: data.queue, ids: [...data.ids] });
    }
    // The scan may have ended among the pieces of its last job.
    if (entries.length === size) families.pop();

    let [found, scanned] = [0, 0];
    for (const [index, family] of families.entries()) {
      if (family.origin === resumed) continue;
      scanned += family.ids.length;
      if (family.queue === (queue ?? family.queue)) found += family.ids.length;
      if (found >= limit || scanned >= MOST_IDS_SCANNED)
        return { families: families.slice(0, index + 1), isLast: false };
    }
    if (entries.length < size) return { families, isLast: true };
  }
  return { families, isLast: false };
}
