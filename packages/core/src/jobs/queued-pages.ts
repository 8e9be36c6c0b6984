/** Queued operations have no index. They are found through the entries of their jobs. */

import { defined } from '../base/errors.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import type { Row } from '../model/row.ts';
import { isQueuedIn } from '../model/transitions.ts';
import type { JobData } from '../ports/job-entry.ts';
import { JOB } from '../ports/job-entry.ts';
import { mapRows } from '../ports/read-budget.ts';
import { type Entry, MOST_COUNTED, type Page, type PageQuery, type Store } from '../ports/store.ts';
import { queuedIn } from './job-entries.ts';

/** A page is read from ever more entries, until it has enough. The last size has room for all the pieces of two jobs. */
const SCAN_SIZES = [8, 64, 512];
const MOST_IDS_SCANNED = 10_000;
/** Sorts after the sort key of every row. */
const END = '~';

/** The operations of one original job, gathered from the entries of the pieces that it was split into. */
interface OriginalJob {
  readonly at: number;
  readonly origin: string;
  readonly queue: string;
  readonly ids: string[];
}

/** One page of queued rows, ordered by their job's due time and then by their own. A mark's key is the job's origin and the row's sort key. */
export async function queuedPage(store: Store, query: PageQuery): Promise<Page> {
  const { after, limit } = query;
  const [resumed, sortKey = ''] = after?.key.split('/') ?? [];
  const { origins, isLast } = await originsFor(store, query, resumed);
  const wanted = origins.filter(({ queue }) => queue === (query.queue ?? queue));
  const members = wanted.flatMap(({ at, origin, ids }) => ids.map((id) => ({ at, origin, id })));
  // The order comes from the rows, which may be too large to hold together. So those of the page are read again.
  const placed = await mapRows(
    store,
    members.map(({ id }) => id),
    (row, index) => {
      const { at, origin, id } = defined(members[index]);
      const isListed = isQueuedIn(row, origin) && (origin !== resumed || sortKeyOf(row) > sortKey);
      return isListed ? [{ id, origin, mark: { at, key: `${origin}/${sortKeyOf(row)}` } }] : [];
    },
    'skimmed',
  );
  const listed = placed.flat().sort((a, b) => a.mark.at - b.mark.at || (a.mark.key < b.mark.key ? -1 : 1));
  const rows = await store.read(
    listed.slice(0, limit).map(({ id }) => id),
    query.detail,
  );
  const items = rows.flatMap((row, index) => {
    const { origin, mark } = defined(listed[index]);
    return isQueuedIn(row, origin) ? [{ row, mark }] : [];
  });
  if (listed.length > rows.length) return { items, next: listed[rows.length - 1]?.mark };
  const last = origins.at(-1);
  return { items, next: last && !isLast ? { at: last.at, key: `${last.origin}/${END}` } : undefined };
}

/** For each of these queues, the earliest time of its queued operations, or Infinity. */
export async function earliestQueued(store: StoreGateway, queues: readonly string[]): Promise<Map<string, number>> {
  const earliest = new Map(queues.map((queue) => [queue, Infinity]));
  if (queues.length === 0) return earliest;
  for await (const page of store.scan<JobData>(JOB)) {
    for (const { at, data } of page) {
      const known = earliest.get(data.queue) ?? -Infinity;
      if (at >= known) continue;
      const rows = await queuedIn(store, data.origin, data.ids);
      earliest.set(data.queue, Math.min(known, ...rows.map((row) => row.shouldRunAt)));
    }
    if (Math.max(...earliest.values()) <= defined(page.at(-1)).at) break;
  }
  return earliest;
}

/** The queued operations of one queue that were due by some time. */
export interface QueuedBacklog {
  first: Row;
  count: number;
  isLowerBound: boolean;
}

/** Beyond this many operations, the entries of jobs are counted and their rows are not read. */
const MOST_READ = 2000;
const MOST_PAGES = 8;

/** By queue. A backlog that is too long to go through quickly is counted only in part. */
export async function queuedUntil(store: StoreGateway, until: number): Promise<Map<string, QueuedBacklog>> {
  const backlogs = new Map<string, QueuedBacklog>();
  let [pages, read] = [0, 0];
  for await (const page of store.scan<JobData>(JOB, until)) {
    const seen = new Set(backlogs.keys());
    const isRead = page.map(({ data }) => {
      read += data.ids.length;
      return !seen.has(data.queue) ? !!seen.add(data.queue) : read <= MOST_READ;
    });
    const members = page.flatMap(({ data }, index) =>
      isRead[index] ? data.ids.map((id) => ({ id, origin: data.origin })) : [],
    );
    const note = (row: Row | undefined, index: number): void => {
      if (!isQueuedIn(row, defined(members[index]).origin) || row.shouldRunAt > until) return;
      const backlog = backlogs.get(row.policy.queue) ?? { first: row, count: 0, isLowerBound: false };
      backlogs.set(row.policy.queue, backlog);
      backlog.count++;
      if (row.shouldRunAt < backlog.first.shouldRunAt) backlog.first = row;
    };
    await mapRows(
      store.driver,
      members.map(({ id }) => id),
      note,
      'skimmed',
    );
    for (const [index, { data }] of page.entries()) {
      const backlog = backlogs.get(data.queue);
      if (backlog && !isRead[index]) backlog.count += data.ids.length;
    }
    if (++pages < MOST_PAGES && read < MOST_COUNTED / 2) continue;
    for (const backlog of backlogs.values()) backlog.isLowerBound = true;
    break;
  }
  return backlogs;
}

function sortKeyOf({ shouldRunAt, position }: Row): string {
  return `${shouldRunAt}`.padStart(15, '0') + position;
}

/** Whole original jobs, from the resumed one on, and no more than a page needs. */
async function originsFor(
  store: Store,
  { after, limit, queue }: PageQuery,
  resumed = '',
): Promise<{ origins: OriginalJob[]; isLast: boolean }> {
  let origins: OriginalJob[] = [];
  for (const size of SCAN_SIZES) {
    const { entries, next } = await store.scan(JOB, {
      after: after && { at: after.at, key: resumed },
      limit: size,
    });
    origins = [];
    for (const { at, data } of entries as Entry<JobData>[]) {
      if (origins.at(-1)?.origin === data.origin) origins.at(-1)?.ids.push(...data.ids);
      else origins.push({ at, origin: data.origin, queue: data.queue, ids: [...data.ids] });
    }
    // The scan may have ended among the pieces of its last job.
    if (next) origins.pop();

    let [found, scanned] = [0, 0];
    for (const [index, job] of origins.entries()) {
      if (job.origin === resumed) continue;
      scanned += job.ids.length;
      if (job.queue === (queue ?? job.queue)) found += job.ids.length;
      if (found >= limit || scanned >= MOST_IDS_SCANNED) return { origins: origins.slice(0, index + 1), isLast: false };
    }
    if (!next) return { origins, isLast: true };
  }
  return { origins, isLast: false };
}
