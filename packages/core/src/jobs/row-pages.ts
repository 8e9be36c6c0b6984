import { isNotNil } from 'es-toolkit';
import { readAhead } from '../base/async/read-ahead.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import { GROUPED } from '../model/lanes.ts';
import { type Row, STATES, type State } from '../model/row.ts';
import { isLookup } from '../model/terms.ts';
import { WAKE_UP } from '../model/wake-ups.ts';
import type { Cursor } from '../ports/cursor.ts';
import type { Detail, DueTimes, IdPage, Page, PageQuery, Store } from '../ports/store.ts';
import { NEVER } from '../store/merge-lanes.ts';
import { queuedPage } from './queued-pages.ts';

/** How many rows a scan asks the store for at a time. */
export const SCAN_PAGE = 500;

/** A page of any state. */
export function pageOf(store: Store, query: PageQuery): Promise<Page> {
  if (query.state === 'queued' && !isLookup(query)) return queuedPage(store, query);
  return query.state === 'running' ? runningPage(store, query) : store.reader.page(query);
}

/** Every page of these states, in order: from the beginning, or from the cursor `start`. */
export async function* pagesOf(
  store: Store,
  { states, ...query }: { readonly states: readonly State[] } & Omit<PageQuery, 'state' | 'after' | 'limit'>,
  start?: Cursor<State>,
  firstLimit: number = SCAN_PAGE,
): AsyncGenerator<Page & { state: State }> {
  for (const state of states) {
    if (start && STATES.indexOf(state) < STATES.indexOf(start.section)) continue;
    let after = state === start?.section ? start.mark : undefined;
    let limit = firstLimit;
    do {
      const page = await pageOf(store, { ...query, state, after, limit });
      yield { ...page, state };
      [after, limit] = [page.next, SCAN_PAGE];
    } while (after);
  }
}

/** Every row, in no order. Unlike `pagesOf`, it misses none that changes its state meanwhile. */
export function everyRow(store: Store, detail: Detail): AsyncGenerator<Row[]> {
  async function* ids(): AsyncGenerator<string[]> {
    let page: IdPage | undefined;
    do {
      page = await store.ids(page?.next);
      yield page.ids;
    } while (page.next !== undefined);
  }
  async function* rows(): AsyncGenerator<Row[]> {
    for await (const some of readAhead(ids())) yield* rowsOf(store, some, detail);
  }
  return readAhead(rows());
}

/** Those of the rows that exist, as many at a time as one read gives. */
export async function* rowsOf(store: Store, ids: readonly string[], detail: Detail): AsyncGenerator<Row[]> {
  for (let offset = 0; offset < ids.length; ) {
    const rows = await store.read(ids.slice(offset), detail);
    offset += rows.length;
    yield rows.filter(isNotNil);
  }
}

/** The earliest time of a queue's scheduled operations, or Infinity. */
export async function earliestScheduled(store: Store, queue: string): Promise<number> {
  let page: Page | undefined;
  do {
    page = await store.reader.page({ state: 'scheduled', queue, after: page?.next, limit: page ? SCAN_PAGE : 1 });
    const first = page.items.find(({ row }) => row.policy.queue === queue);
    if (first) return first.row.shouldRunAt;
  } while (page.next);
  return Infinity;
}

/** Running operations, by id. They are few enough to sort for each page: one for each slot, and for each claim of an outside consumer. */
async function runningPage(store: Store, { after, limit, detail, tag }: PageQuery): Promise<Page> {
  const all = [...(await store.claims()).values()].flat().filter((id) => !after || id > after.key);
  // No index has picked these, so the caller needs their tags.
  const rows = await store.read(all.sort().slice(0, limit), tag === undefined ? detail : 'whole');
  return {
    items: rows.flatMap((row) => (row?.state === 'running' ? [{ row, mark: { at: 0, key: row.id } }] : [])),
    next: all.length > rows.length ? { at: 0, key: all[rows.length - 1] as string } : undefined,
  };
}

/** The store's time, and when the earliest operation falls due that an Operator is yet to look at. Null if there is none. */
export async function earliestUnqueued(store: StoreGateway): Promise<Pick<DueTimes, 'now' | 'next'>> {
  const { reader } = store.driver;
  const [{ now, next }, lanes, { entries }] = await Promise.all([
    store.nextDue(),
    reader.lanesOf('scheduled'),
    // Only a wake-up that tells of due work has a time.
    store.driver.scan(WAKE_UP, { after: { at: 1, key: '' }, limit: 1 }),
  ]);
  const grouped = await reader.firsts(
    'scheduled',
    lanes.filter((lane) => lane.startsWith(GROUPED)),
    NEVER,
  );
  const earliest = Math.min(next ?? Infinity, entries[0]?.at ?? Infinity, ...grouped.map(({ first }) => first.at));
  return { now, next: earliest < Infinity ? earliest : null };
}
