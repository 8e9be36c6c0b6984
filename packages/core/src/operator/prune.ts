import { BATCH_WRITES } from '../commit/batching.ts';
import type { CommitContext } from '../execution/context.ts';
import type { Row } from '../model/row.ts';
import { deleteRow } from '../ports/writes.ts';

/** Deletes ended operations that have been kept long enough. Resolves to how many. */
export async function prune(context: CommitContext, signal?: AbortSignal): Promise<number> {
  let pruned = 0;
  while (!signal?.aborted) {
    const expired = await context.store.driver.expired(BATCH_WRITES / 2);
    if (expired.length === 0) break;
    pruned += await pruneRows(context, expired);
  }
  return pruned;
}

/** Deletes those of the expired rows that no feature still needs. Resolves to how many. */
export async function pruneRows({ store, features }: CommitContext, expired: readonly Row[]): Promise<number> {
  const rows = await features.beforeDelete(expired, 'pruning');
  // The commit loses if a row was retried, or if another Operator is pruning. The next read leaves such rows out.
  return rows.length > 0 && (await store.commit(rows.map(deleteRow))) ? rows.length : 0;
}
