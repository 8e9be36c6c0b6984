import { mayHold } from '../../model/lanes.ts';
import { hasEnded } from '../../model/row.ts';
import type { Mark, PageQuery } from '../store.ts';

/** A read of several lanes, each from after its own mark. */
export interface LaneQuery {
  readonly lanes: readonly { readonly lane: string; readonly mark: Mark }[];
  readonly descending: boolean;
  /** The last time to include. */
  readonly bound: number;
  /** For each lane. */
  readonly limit: number;
}

const NEVER = Number.MAX_SAFE_INTEGER;

/** Makes one page of a state's lanes. Each round reads about a page in all, shared among the lanes that may have more of it. */
export async function mergeLanes<Item extends { readonly mark: Mark }>(
  all: readonly string[],
  { state, after, limit, queue, from = 0, to = NEVER - 1 }: PageQuery,
  read: (query: LaneQuery) => Promise<Item[][]>,
): Promise<{ items: Item[]; next: Mark | undefined }> {
  const descending = hasEnded(state);
  const order = (a: Mark, b: Mark): number =>
    (a.at - b.at || Number(a.key > b.key) - Number(a.key < b.key)) * (descending ? -1 : 1);
  const start = after ?? { at: descending ? to + 1 : from, key: '' };

  let items: Item[] = [];
  let lanes = all.filter((lane) => mayHold(state, lane, queue)).map((lane) => ({ lane, mark: start }));
  while (lanes.length > 0) {
    const share = Math.ceil(limit / lanes.length);
    const pages = await read({ lanes, descending, bound: descending ? from : to, limit: share });
    items = items
      .concat(...pages)
      .sort((a, b) => order(a.mark, b.mark))
      .slice(0, limit);
    const last = items[limit - 1]?.mark;
    lanes = lanes.flatMap(({ lane }, index) => {
      const mark = pages[index]?.[share - 1]?.mark;
      return mark && (!last || order(mark, last) < 0) ? [{ lane, mark }] : [];
    });
  }
  return { items, next: items[limit - 1]?.mark };
}
