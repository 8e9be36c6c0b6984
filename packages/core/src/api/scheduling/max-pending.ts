import type { KeyedMutex } from '../../base/async/keyed-mutex.ts';
import { OperantError } from '../../base/errors.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import type { Row } from '../../model/row.ts';
import type { Transaction } from '../../ports/store.ts';
import type { StoreAccess } from '../../ports/store-access.ts';
import { putEntry } from '../../ports/writes.ts';
import { countsByQueue, lengthOf } from '../inspection/list.ts';
import type { Target } from './insert.ts';

/** Every write under `maxPending` also changes its queue's entry of this kind, so two that counted the same room cannot both win. */
const ADMISSION = 'admission';

/**
 * A target that refuses rows for which their queue has no room. `limitOf` gives undefined for a row with no limit.
 * The calls of one app share `mutex`, because they would otherwise only make each other lose. A user's transaction
 * could lock the entry for long, so within one the room is only counted.
 */
export function withMaxPending(
  store: StoreGateway,
  access: StoreAccess,
  limitOf: (row: Row) => number | undefined,
  mutex: KeyedMutex,
): Target {
  const isInUserTransaction = access !== store;
  const limitsOf = (rows: readonly Row[]): Map<string, number> => {
    const byQueue = new Map<string, number>();
    for (const row of rows) {
      const limit = limitOf(row);
      if (limit !== undefined) byQueue.set(row.policy.queue, Math.min(limit, byQueue.get(row.policy.queue) ?? limit));
    }
    return byQueue;
  };
  const checkRoom = async (rows: readonly Row[]): Promise<void> => {
    for (const [queue, limit] of limitsOf(rows)) {
      const adding = rows.filter((row) => row.policy.queue === queue).length;
      const pending = lengthOf(countsByQueue(await store.driver.reader.counts()).get(queue));
      if (pending + adding <= limit) continue;
      const message = `The queue ${queue} has no room for ${adding} more: its maxPending is ${limit}, and ${pending} are pending. Try again later.`;
      throw new OperantError('QUEUE_FULL', message);
    }
  };
  const commit = async (transaction: Transaction): Promise<boolean> => {
    const rows = transaction.flatMap(({ kind, before, after }) =>
      kind === undefined && !before && after ? [after] : [],
    );
    // A repeated id needs no room. Reporting a lost race makes the caller leave those rows out and try again.
    const ids = rows.map((row) => row.id);
    if ((await access.mapRows(ids, Boolean)).includes(true)) return false;
    const queues = isInUserTransaction ? [] : [...limitsOf(rows).keys()];
    const entries = await store.driver.entries(ADMISSION, queues);
    await checkRoom(rows);
    const guards = queues.map((key, index) => putEntry({ kind: ADMISSION, key, at: 0, data: null }, entries[index]));
    return access.commit([...transaction, ...guards]);
  };
  return {
    access,
    checkRoom,
    commit: isInUserTransaction ? commit : (transaction) => mutex.runExclusive(ADMISSION, () => commit(transaction)),
  };
}
