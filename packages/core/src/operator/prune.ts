import { BATCH_WRITES, type StoreClient } from '../store/client.ts';
import { deleteRow } from '../store/writes.ts';

/** Deletes ended operations that have been kept long enough. Resolves to how many. */
export async function prune(client: StoreClient, signal?: AbortSignal): Promise<number> {
  let pruned = 0;
  while (!signal?.aborted) {
    const rows = await client.store.expired(BATCH_WRITES / 2);
    if (rows.length === 0) break;
    // Losing means that one was retried or that another Operator is pruning. The next read leaves those out.
    if (await client.commit(rows.map(deleteRow))) pruned += rows.length;
  }
  return pruned;
}
