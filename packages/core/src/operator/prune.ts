import { spareAwaited } from '../dependencies/sparing.ts';
import type { Row } from '../state/row.ts';
import { BATCH_WRITES } from '../store/access.ts';
import type { StoreClient } from '../store/client.ts';
import { deleteRow } from '../store/writes.ts';

/** Deletes ended operations that have been kept long enough. Resolves to how many. */
export async function prune(client: StoreClient, signal?: AbortSignal): Promise<number> {
  let pruned = 0;
  while (!signal?.aborted) {
    const expired = await client.store.expired(BATCH_WRITES / 2);
    if (expired.length === 0) break;
    pruned += await pruneRows(client, expired);
  }
  return pruned;
}

/** Deletes those of the expired rows that no dependant needs. Resolves to how many. */
export async function pruneRows(client: StoreClient, expired: readonly Row[]): Promise<number> {
  const rows = await spareAwaited(client, expired);
  // Losing means that one was retried or that another Operator is pruning. The next read leaves those out.
  return rows.length > 0 && (await client.commit(rows.map(deleteRow))) ? rows.length : 0;
}
