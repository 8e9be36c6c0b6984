/**
 * A list of named values that only grows, as an operation's journal and its inbox do. A long value is stored apart from
 * its item, so that a list of thousands can be read in one call.
 */

import { defined, OperantError, show } from '../base/errors.ts';
import type { PagedList } from '../model/feature-state.ts';
import { fitting } from '../ports/read-budget.ts';
import type { EntryWrite } from '../ports/store.ts';
import type { StoreAccess } from '../ports/store-access.ts';
import { putEntry } from '../ports/writes.ts';
import { appendToList, dropList, PAGE, readList } from './paged-list.ts';

const ITEMS_IN_A_PAGE = 16;
/** This many pages of the largest items are about the budget of a read. */
const PAGES_AT_ONCE = 500;
const LONGEST_INLINE = 200;

/** Where a long value is: the key of a page whose only item has it, and its length. */
type Apart = readonly [key: string, length: number];

/** The form of an item in the store. Format 1 has lists with one item in each page, whose items have no details. */
type StoredItem<Details> = readonly [name: string, value: string, details?: Details, apart?: Apart];

export interface ValueList extends PagedList<unknown> {
  /** Holds the long values, a page each. */
  readonly long?: PagedList<unknown>;
}

export interface NewItem<Details> {
  readonly name: string;
  /** Encoded. Default: none. */
  readonly value?: string;
  readonly details: Details;
}

export interface Item<Details> {
  readonly index: number;
  readonly name: string;
  /** `readValues` gives the text in either case. */
  readonly value: string | Apart;
  readonly details: Details;
}

export function appendItems<Details>(
  list: ValueList | undefined,
  items: readonly NewItem<Details>[],
): { list: ValueList; writes: EntryWrite[]; items: Item<Details>[] } {
  const isLong = ({ value = '' }: NewItem<Details>): boolean => value.length > LONGEST_INLINE;
  const values = items.filter(isLong).map(({ value }) => ['', value]);
  const long = values.length > 0 ? appendToList(list?.long, values, 1) : { list: list?.long, writes: [] };
  const keys = long.writes.map(({ key }) => key).reverse();
  const stored = items.map((item): StoredItem<Details> => {
    const { name, value = '', details } = item;
    return isLong(item) ? [name, '', details, [defined(keys.pop()), value.length]] : [name, value, details];
  });
  const appended = appendToList(list, stored, ITEMS_IN_A_PAGE);
  return {
    list: { ...appended.list, long: long.list },
    writes: [...long.writes, ...appended.writes],
    items: stored.map(([name, value, details, apart], offset) => ({
      index: (list?.length ?? 0) + offset,
      name,
      value: apart ?? value,
      details: defined(details),
    })),
  };
}

/** The items from an index on, or at least `least` of them, without their long values. An item that has no details gets `{}`. */
export async function readItems<Details>(
  access: StoreAccess,
  list: ValueList | undefined,
  from = 0,
  least = Infinity,
): Promise<Item<Details>[]> {
  const items: Item<Details>[] = [];
  for await (const page of readList(access, list, from, Math.min(Math.ceil(least / ITEMS_IN_A_PAGE), PAGES_AT_ONCE))) {
    for (const [name, text, details = {} as Details, apart] of page as StoredItem<Details>[]) {
      const index = from + items.length;
      const ownPage: Apart | undefined =
        text.length > LONGEST_INLINE ? [`${list?.pages?.[0]}/${index}`, text.length] : undefined;
      items.push({ index, name, value: apart ?? ownPage ?? text, details });
    }
    if (items.length >= least) break;
  }
  return items;
}

export function lengthOfValue({ value }: Item<unknown>): number {
  return typeof value === 'string' ? value.length : value[1];
}

/** The encoded values of the first of these items: at least one, and no more than fit in the budget of a read. */
export function readValues(access: StoreAccess, items: readonly Item<unknown>[]): Promise<string[]> {
  const read = async ({ name, value }: Item<unknown>): Promise<string> => {
    if (typeof value === 'string') return value;
    const text = (await access.entry<StoredItem<unknown>[]>(PAGE, value[0]))?.data[0]?.[1];
    if (text !== undefined) return text;
    throw new OperantError('NOT_FOUND', `The value of ${show(name)} is gone, because its operation was deleted.`);
  };
  return Promise.all(fitting(items, lengthOfValue).map(read));
}

/** Gives each item with its encoded value, and holds no more values at once than one read gives. */
export async function* withValues<Own extends Item<unknown>>(
  access: StoreAccess,
  items: readonly Own[],
): AsyncGenerator<[Own, string]> {
  for (let offset = 0; offset < items.length; ) {
    for (const text of await readValues(access, items.slice(offset))) yield [defined(items[offset++]), text];
  }
}

/** Gives an item another value, which must be no longer than the old one. The writes lose if its page has changed or gone. */
export async function replaceValue(
  access: StoreAccess,
  list: ValueList,
  { index, value }: Item<unknown>,
  text: string,
): Promise<{ list: ValueList; writes: EntryWrite[] }> {
  const replace = (items: readonly unknown[], offset: number): unknown[] =>
    items.with(offset, (items[offset] as unknown[]).with(1, text));
  const [name, size] = list.pages ?? ['', 1];
  const inTail = index - (list.length - list.tail.length);
  const isApart = typeof value !== 'string';
  if (!isApart && inTail >= 0) return { list: { ...list, tail: replace(list.tail, inTail) }, writes: [] };
  const page = await access.entry<unknown[]>(PAGE, isApart ? value[0] : `${name}/${Math.floor(index / size)}`);
  return {
    list,
    writes: page ? [putEntry({ ...page, data: replace(page.data, isApart ? 0 : index % size) }, page)] : [],
  };
}

/** The writes that remove what is stored of a list that no row holds any more. */
export function dropItems(list: ValueList | undefined): EntryWrite[] {
  return [...dropList(list?.long), ...dropList(list)];
}
