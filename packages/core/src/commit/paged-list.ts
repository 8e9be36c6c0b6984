import type { PagedList } from '../model/feature-state.ts';
import { newToken } from '../model/ids.ts';
import type { EntryWrite } from '../ports/store.ts';
import type { StoreAccess } from '../ports/store-access.ts';
import { deleteEntry, putEntry } from '../ports/writes.ts';

export const PAGE = 'page';
/** Large items, such as the results of steps, have a page each. At 1 MB, this many fill the budget of a read. */
const LARGE_PAGES_AT_ONCE = 8;
const SMALL_PAGES_AT_ONCE = 32;

export interface Appended<Item> {
  readonly list: PagedList<Item>;
  /** To be committed with the row that holds the list. */
  readonly writes: EntryWrite[];
}

export function appendToList<Item>(
  list: PagedList<Item> | undefined,
  items: readonly Item[],
  pageSize: number,
): Appended<Item> {
  const length = (list?.length ?? 0) + items.length;
  const unpaged = list ? list.tail.concat(items) : items;
  const [name, size] = list?.pages ?? [newToken(), pageSize];
  const writes: EntryWrite[] = [];
  for (let start = 0; start + size <= unpaged.length; start += size) {
    const key = `${name}/${(length - unpaged.length + start) / size}`;
    writes.push(putEntry({ kind: PAGE, key, at: 0, data: unpaged.slice(start, start + size) }, undefined));
  }
  const tail = unpaged.slice(writes.length * size);
  return { list: { length, tail, pages: tail.length < length ? [name, size] : undefined }, writes };
}

/** Gives the items from an index on, some at a time. It ends early if the list has been dropped. `pagesAtOnce` is for a caller that reads all of a list of small items. */
export async function* readList<Item>(
  access: StoreAccess,
  list: PagedList<Item> | undefined,
  from = 0,
  pagesAtOnce?: number,
): AsyncGenerator<readonly Item[]> {
  if (!list) return;
  const paged = list.length - list.tail.length;
  const [name, size] = list.pages ?? ['', 1];
  const most = size === 1 ? LARGE_PAGES_AT_ONCE : (pagesAtOnce ?? SMALL_PAGES_AT_ONCE);
  // Most callers stop within the first page, so that one is read by itself.
  for (let at = from, count = pagesAtOnce ? most : 1; at < paged; count = most) {
    const first = Math.floor(at / size);
    const length = Math.min(count, paged / size - first);
    const pages = await Promise.all(
      Array.from({ length }, (_, index) => access.entry(PAGE, `${name}/${first + index}`)),
    );
    if (pages.includes(undefined)) return;
    yield pages.flatMap((page) => page?.data as Item[]).slice(at % size);
    at = (first + length) * size;
  }
  if (list.tail.length > 0) yield list.tail.slice(Math.max(0, from - paged));
}

/** The writes that remove the pages of a list that no row holds any more. */
export function dropList(list: PagedList<unknown> | undefined): EntryWrite[] {
  if (!list?.pages) return [];
  const [name, size] = list.pages;
  const length = (list.length - list.tail.length) / size;
  return Array.from({ length }, (_, index) => deleteEntry({ kind: PAGE, key: `${name}/${index}` }, 'any'));
}
