import { BATCH_WRITES } from '../../../commit/batching.ts';
import type { Row } from '../../../model/row.ts';
import { hasEnded } from '../../../model/row.ts';
import type { StoreAccess } from '../../../ports/store-access.ts';

/**
 * Reads the first `left` of these children from the last to the first, up to one that has not ended. Resolves to that
 * one's number, from 1, or to 0. Children mostly end in order, so the last unfinished one is the best to wait for.
 */
export async function lastUnfinished(
  access: StoreAccess,
  references: readonly string[],
  left: number,
  onEnded?: (child: Row | undefined, index: number) => void,
): Promise<number> {
  // The reads start small, because most often the last child has not ended.
  for (let end = left, count = 1; end > 0; end -= count, count = Math.min(count * 16, 4 * BATCH_WRITES)) {
    const start = Math.max(end - count, 0);
    const isUnfinished = await access.mapReferenced(references.slice(start, end), (child, offset) => {
      if (child && !hasEnded(child.state)) return true;
      onEnded?.(child, start + offset);
      return false;
    });
    if (isUnfinished.includes(true)) return start + isUnfinished.lastIndexOf(true) + 1;
  }
  return 0;
}
