import { mayHold } from '../model/lanes.ts';
import { hasEnded } from '../model/row.ts';
import type { LaneQuery } from '../ports/storage.ts';
import type { Mark, PageQuery } from '../ports/store.ts';

/** Later than any time in a lane. */
export const NEVER = Number.MAX_SAFE_INTEGER;

/** Makes one page of a state's lanes. Each round reads about a page in all, shared among the lanes that may have more of it. */
export async function mergeLanes(
  all: readonly string[],
  { state, after, limit, queue, from = 0, to = NEVER - 1 }: PageQuery,
  read: (query: LaneQuery) => Promise<Mark[][]>,
): Promise<Mark[]> {
  const descending = hasEnded(state);
  const order = (a: Mark, b: Mark): number =>
    (a.at - b.at || Number(a.key > b.key) - Number(a.key < b.key)) * (descending ? -1 : 1);
  const start = after ?? { at: descending ? to + 1 : from, key: '' };

  let marks: Mark[] = [];
  let lanes = all.filter((lane) => mayHold(state, lane, queue)).map((lane) => ({ lane, mark: start }));
  while (lanes.length > 0) {
    const share = Math.ceil(limit / lanes.length);
    const pages = await read({ lanes, descending, bound: descending ? from : to, limit: share });
    marks = marks
      .concat(...pages)
      .sort(order)
      .slice(0, limit);
    const last = marks[limit - 1];
    lanes = lanes.flatMap(({ lane }, index) => {
      const mark = pages[index]?.[share - 1];
      return mark && (!last || order(mark, last) < 0) ? [{ lane, mark }] : [];
    });
  }
  return marks;
}
