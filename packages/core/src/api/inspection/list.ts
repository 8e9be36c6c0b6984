import { defined } from '../../base/errors.ts';
import { checkInteger, checkKeys } from '../../base/input/checks.ts';
import { LIMITS } from '../../base/limits.ts';
import type { Connections } from '../../commit/connections.ts';
import { pagesOf, SCAN_PAGE } from '../../jobs/row-pages.ts';
import { explainWaiting } from '../../limits/explain.ts';
import { type OperationRecord, toRecord } from '../../model/record.ts';
import { awaitsPermit, PENDING, type Row, STATES, type State } from '../../model/row.ts';
import { formatCursor, parseCursor } from '../../ports/cursor.ts';
import { READ_BYTES, sizeOf } from '../../ports/read-budget.ts';
import type { Count, Store } from '../../ports/store.ts';
import { FILTER_KEYS, type Filter, isCounted, matches, parseFilter, type Selection } from './filter.ts';

const PAGES_LOOKED_AHEAD = 10;

export interface ListOptions extends Filter {
  /** Default 50, at most 1,000. */
  limit?: number;
  /** From the page before. */
  cursor?: string | null;
}

export interface ListPage {
  readonly items: OperationRecord[];
  /** Null at the end. A page of very large records may be short, and still have a cursor. */
  readonly cursor: string | null;
}

export type Counts = Record<State, number>;

export async function list(connections: Connections, options: ListOptions): Promise<ListPage> {
  const { items, cursor } = await listRows(connections, options);
  return { items: await explainedRecords(connections, items), cursor };
}

/** The records, with the reasons that take further reads. */
export async function explainedRecords(connections: Connections, rows: readonly Row[]): Promise<OperationRecord[]> {
  const reasons = rows.some(awaitsPermit) ? await explainWaiting(await connections.store(), rows) : undefined;
  return rows.map((row) =>
    reasons?.has(row) ? { ...toRecord(row), reason: defined(reasons.get(row)) } : toRecord(row),
  );
}

async function listRows(
  connections: Connections,
  options: ListOptions,
): Promise<{ items: Row[]; cursor: string | null }> {
  checkKeys('list()', options, [...FILTER_KEYS, 'limit', 'cursor']);
  const limit = checkInteger('limit', options.limit ?? 50, 1, LIMITS.pageSize);
  let cursor = options.cursor ? parseCursor(options.cursor, STATES) : undefined;
  const { clock, driver: store } = await connections.store();
  const selection = parseFilter(options, clock.now());
  const items: Row[] = [];
  let [bytes, pagesAfterFull] = [0, 0];
  for await (const page of pagesOf(store, selection, cursor, Math.min(limit + 1, SCAN_PAGE))) {
    for (const { row, mark } of page.items) {
      if (matches(row, selection)) {
        if (items.length === limit || bytes >= READ_BYTES) return { items, cursor: formatCursor(defined(cursor)) };
        items.push(row);
        bytes += sizeOf(row);
      }
      cursor = { section: page.state, mark };
    }
    // Whether there is more after a full page can take a scan of all the rest to find out.
    if (items.length === limit && page.next && ++pagesAfterFull > PAGES_LOOKED_AHEAD)
      return { items, cursor: formatCursor({ section: page.state, mark: page.next }) };
  }
  return { items, cursor: null };
}

export async function counts(connections: Connections, filter: Filter): Promise<Counts> {
  checkKeys('counts()', filter, FILTER_KEYS);
  const { clock, driver: store } = await connections.store();
  const selection = parseFilter(filter, clock.now());
  const totals = noCounts();
  if (!isCounted(selection)) {
    for await (const rows of select(store, selection)) for (const row of rows) totals[row.state]++;
    return totals;
  }
  for (const { state, queue, name, count } of await store.reader.counts()) {
    const wanted =
      selection.states.includes(state) &&
      (selection.names?.includes(name) ?? true) &&
      queue === (selection.queue ?? queue);
    if (wanted) totals[state] += count;
  }
  return totals;
}

export function noCounts(): Counts {
  return { scheduled: 0, queued: 0, running: 0, finished: 0, failed: 0, canceled: 0, waiting: 0, held: 0 };
}

export function countsByQueue(tallies: readonly Count[]): Map<string, Counts> {
  const byQueue = new Map<string, Counts>();
  for (const { state, queue, count } of tallies) {
    const own = byQueue.get(queue) ?? noCounts();
    byQueue.set(queue, own);
    own[state] += count;
  }
  return byQueue;
}

export function totalOf(counts: Counts): number {
  return STATES.reduce((sum, state) => sum + counts[state], 0);
}

export function lengthOf(counts: Counts | undefined): number {
  return PENDING.reduce((sum, state) => sum + (counts?.[state] ?? 0), 0);
}

/** Every matching row, a page at a time. */
export async function* select(store: Store, selection: Selection): AsyncGenerator<Row[]> {
  for await (const { items } of pagesOf(store, selection)) {
    yield items.map((item) => item.row).filter((row) => matches(row, selection));
  }
}
