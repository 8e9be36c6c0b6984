import { type Counts, noCounts, type State } from '@operant/core';
import type { View } from '../view.ts';
import { everyMatch } from './matches.ts';
import { type Query, type Search, statesIn } from './search.ts';
import type { Reading } from './shared-reads.ts';
import { type Summary, summarize } from './summary.ts';

export const PAGE_SIZE = 25;

export interface Listing {
  readonly items: readonly Summary[];
  /** Where the next page begins. Undefined at the end. */
  readonly next: string | undefined;
  readonly scanned: number;
}

/** One page of one state, in the order of the store's index. It reads no further than it must. */
export function readStatePage(
  view: View,
  search: Search,
  query: Query,
  { state, cursor, size }: { state: State; cursor: string | undefined; size: number },
): Promise<Reading<Listing>> {
  return view.readSlowly<Listing>(['page', search, view.local.zone, state, cursor, size], async (progress) => {
    const items: Summary[] = [];
    let [scanned, last] = [0, ''];
    const options = { cursor, firstRead: size + 1, isWhole: query.needsWholeRows };
    for await (const page of view.inspector.scan({ ...query.filter, state }, options)) {
      scanned += page.scanned;
      for (const row of page.rows.filter(query.accepts)) {
        if (items.length === size) return { items, next: last, scanned };
        items.push(summarize(row));
        last = page.cursorAfter(row);
      }
      progress(() => ({ items, next: undefined, scanned }));
    }
    return { items, next: undefined, scanned };
  });
}

/**
 * Goes through all that match, in any state. It counts them, and keeps the newest that were created before the position
 * `before`. That order does not change while they move, but no index has it.
 */
export function readSurvey(
  view: View,
  search: Search,
  query: Query,
  { state, before }: { state?: State | undefined; before?: string | undefined },
): Promise<Reading<Listing & { counts: Counts }>> {
  const key = ['survey', { ...search, state }, view.local.zone, before];
  return view.readSlowly<Listing & { counts: Counts }>(key, async (progress) => {
    const counts = noCounts();
    let [newest, scanned]: [Summary[], number] = [[], 0];
    const soFar = (): Listing & { counts: Counts } => ({
      items: newest.slice(0, PAGE_SIZE),
      next: newest.length > PAGE_SIZE ? newest[PAGE_SIZE - 1]?.position : undefined,
      scanned,
      counts,
    });
    for await (const page of everyMatch(view.inspector, query)) {
      for (const row of page.rows) counts[row.state]++;
      const oldest = newest[PAGE_SIZE]?.position ?? '';
      const wanted = page.rows.filter(
        (row) => row.state === (state ?? row.state) && row.position > oldest && (!before || row.position < before),
      );
      newest = newestOf([...newest, ...newestOf(wanted).map(summarize)]);
      scanned = page.scanned;
      progress(soFar);
    }
    return soFar();
  });
}

function newestOf<Item extends { readonly position: string }>(items: Item[]): Item[] {
  return items.sort((a, b) => (a.position < b.position ? 1 : -1)).slice(0, PAGE_SIZE + 1);
}

/** From the store's own counts, which go by class and queue. */
export function storedCounts({ status }: View, search: Search): Counts {
  const { name, queue } = search;
  const counts = noCounts();
  for (const own of status.classes)
    if (own.name === (name ?? own.name) && own.queue === (queue ?? own.queue))
      for (const state of statesIn(search)) counts[state] += own.counts[state];
  return counts;
}
