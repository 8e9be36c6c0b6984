import type { Page, PageQuery, Store } from '../store/contract.ts';
import { queuedPage } from './queued.ts';

/** A page of any state. */
export function pageOf(store: Store, query: PageQuery): Promise<Page> {
  if (query.state === 'queued') return queuedPage(store, query);
  return query.state === 'running' ? runningPage(store, query) : store.reader.page(query);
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

/** By id. They are few enough to sort for each page: one for each slot, and for each claim of an outside consumer. */
async function runningPage(store: Store, { after, limit }: PageQuery): Promise<Page> {
  const all = [...(await store.claims()).values()].flat().filter((id) => !after || id > after.key);
  const rows = await store.read(all.sort().slice(0, limit));
  return {
    items: rows.flatMap((row) => (row?.state === 'running' ? [{ row, mark: { at: 0, key: row.id } }] : [])),
    next: all.length > rows.length ? { at: 0, key: all[rows.length - 1] as string } : undefined,
  };
}
