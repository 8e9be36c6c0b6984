import type { Row, State } from '../model/row.ts';
import type { Mark, Page, PageQuery, Store } from '../ports/store.ts';
import { queuedPage } from './queued-pages.ts';

/** A page of any state. */
export function pageOf(store: Store, query: PageQuery): Promise<Page> {
  if (query.state === 'queued') return queuedPage(store, query);
  return query.state === 'running' ? runningPage(store, query) : store.reader.page(query);
}

/** Every row of these states, a page at a time. */
export async function* rowsIn(store: Store, states: readonly State[]): AsyncGenerator<Row[]> {
  for (const state of states) {
    let after: Mark | undefined;
    do {
      const page = await pageOf(store, { state, after, limit: 500 });
      yield page.items.map(({ row }) => row);
      after = page.next;
    } while (after);
  }
}

/** The earliest time of a queue's scheduled operations, or Infinity. */
export async function earliestScheduled(store: Store, queue: string): Promise<number> {
  let page: Page | undefined;
  do {
    page = await store.reader.page({ state: 'scheduled', queue, after: page?.next, limit: page ? 500 : 1 });
    const first = page.items.find(({ row }) => row.policy.queue === queue);
    if (first) return first.row.shouldRunAt;
  } while (page.next);
  return Infinity;
}

/** Running operations, by id. They are few enough to sort for each page: one for each slot, and for each claim of an outside consumer. */
async function runningPage(store: Store, { after, limit }: PageQuery): Promise<Page> {
  const all = [...(await store.claims()).values()].flat().filter((id) => !after || id > after.key);
  const rows = await store.read(all.sort().slice(0, limit));
  return {
    items: rows.flatMap((row) => (row?.state === 'running' ? [{ row, mark: { at: 0, key: row.id } }] : [])),
    next: all.length > rows.length ? { at: 0, key: all[rows.length - 1] as string } : undefined,
  };
}
