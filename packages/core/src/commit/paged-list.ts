import { isPlainObject } from '../base/values/codec.ts';
import type { PagedList } from '../model/feature-state.ts';
import { newToken } from '../model/ids.ts';
import type { EntryWrite } from '../ports/store.ts';
import type { StoreAccess } from '../ports/store-access.ts';
import { deleteEntry, putEntry } from '../ports/writes.ts';
import { BATCH_WRITES } from './batching.ts';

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
  return pageKeysOf(list).map((key) => deleteEntry({ kind: PAGE, key }, 'any'));
}

function pageKeysOf(list: PagedList<unknown> | undefined): string[] {
  if (!list?.pages) return [];
  const [name, size] = list.pages;
  return Array.from({ length: (list.length - list.tail.length) / size }, (_, index) => `${name}/${index}`);
}

/** The pages of all lists within a row's feature state or a follow-up task, each with the share of one read that it may fill. */
export function pagesIn(holder: unknown): { key: string; weight: number }[] {
  if (!isPlainObject(holder)) return [];
  const list = 'tail' in holder ? (holder as unknown as PagedList<unknown>) : undefined;
  const weight = 1 / (list?.pages?.[1] === 1 ? LARGE_PAGES_AT_ONCE : BATCH_WRITES / 2);
  return [...pageKeysOf(list).map((key) => ({ key, weight })), ...Object.values(holder).flatMap(pagesIn)];
}
