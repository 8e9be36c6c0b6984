import { OperantError } from '../errors.ts';
import { countsByQueue, lengthOf } from '../inspection/list.ts';
import { perApp, type Runtime } from '../runtime.ts';
import type { Row } from '../state/row.ts';
import type { Access } from '../store/access.ts';
import type { StoreClient } from '../store/client.ts';
import type { Group } from '../store/contract.ts';
import { putEntry } from '../store/writes.ts';
import { Turns } from '../time/waiting.ts';
import type { Target } from './target.ts';

/** Every write under a limit also changes its queue's entry of this kind, so two that counted the same room cannot both win. */
const ADMISSION = 'admission';

/** The calls of one client take turns, or they would only make each other lose. */
const turnsOf = perApp(() => new Turns());

/**
 * A target that refuses rows for which their queue has no room. `limitOf` gives undefined for a row with no limit.
 * A user's transaction could hold the entry for long, so within one the room is only counted.
 */
export function withMaxPending(
  runtime: Runtime,
  client: StoreClient,
  access: Access,
  limitOf: (row: Row) => number | undefined,
): Target {
  const limitsOf = (rows: readonly Row[]): Map<string, number> => {
    const limits = new Map<string, number>();
    for (const row of rows) {
      const limit = limitOf(row);
      if (limit !== undefined) limits.set(row.policy.queue, Math.min(limit, limits.get(row.policy.queue) ?? limit));
    }
    return limits;
  };
  const admit = async (rows: readonly Row[]): Promise<void> => {
    for (const [queue, limit] of limitsOf(rows)) {
      const adding = rows.filter((row) => row.policy.queue === queue).length;
      const pending = lengthOf(countsByQueue(await client.store.reader.counts()).get(queue));
      if (pending + adding <= limit) continue;
      const message = `The queue ${queue} has no room for ${adding} more: its maxPending is ${limit}, and ${pending} are pending. Try again later.`;
      throw new OperantError('QUEUE_FULL', message);
    }
  };
  const commit = async (group: Group): Promise<boolean> => {
    const rows = group.flatMap(({ kind, before, after }) => (kind === undefined && !before && after ? [after] : []));
    // A repeat takes no room. The caller leaves those out, and tries again.
    if (
      (
        await access.project(
          rows.map((row) => row.id),
          Boolean,
        )
      ).includes(true)
    )
      return false;
    const queues = access === client ? [...limitsOf(rows).keys()] : [];
    const entries = await client.store.entries(ADMISSION, queues);
    await admit(rows);
    return access.commit([
      ...group,
      ...queues.map((key, index) => putEntry({ kind: ADMISSION, key, at: 0, data: null }, entries[index])),
    ]);
  };
  return {
    access,
    admit,
    commit: (group) => (access === client ? turnsOf(runtime).take(ADMISSION, () => commit(group)) : commit(group)),
  };
}
