/** Errors for a call whose write may have applied. They give the ids, with which the call can safely be repeated. */

import { hasCode, OperantError } from '../../base/errors.ts';
import { formatDuration } from '../../base/time/duration.ts';
import { describeThrown } from '../../base/values/thrown.ts';
import type { Replication, Store } from '../../ports/store.ts';

export function withIdsIfUnavailable(ids: string[], error: unknown): unknown {
  if (!hasCode(error, 'UNAVAILABLE')) return error;
  return mayBeStored('UNAVAILABLE', error.message, ids, error);
}

/** Gives a function that resolves once enough replicas have these operations. Throws now if the store has no replicas. */
export function replicationCheck(store: Store, replication: Replication): (ids: string[]) => Promise<void> {
  const replicate = store.replicate?.bind(store);
  if (!replicate) throw new OperantError('UNSUPPORTED', 'replication needs the Redis store. Remove the option.');
  const { replicas, timeout } = replication;
  return async (ids) => {
    const reached = await replicate(ids, replication).catch((error: unknown) => {
      throw mayBeStored(
        'NOT_REPLICATED',
        `Replication was not confirmed. ${describeThrown(error).message}`,
        ids,
        error,
      );
    });
    if (reached >= replicas) return;
    const problem = `Only ${reached} of ${replicas} replicas confirmed the write within ${formatDuration(timeout)}.`;
    throw mayBeStored('NOT_REPLICATED', problem, ids);
  };
}

function mayBeStored(
  code: 'UNAVAILABLE' | 'NOT_REPLICATED',
  problem: string,
  ids: string[],
  cause?: unknown,
): OperantError {
  const outcome =
    ids.length === 1
      ? `The operation may be stored, with the id ${ids[0]}. Repeat the call with that id to be sure of exactly one.`
      : "Some of the operations may be stored. Repeat the call with this error's ids to be sure of exactly one each.";
  return new OperantError(code, `${problem} ${outcome}`, cause === undefined ? { ids } : { ids, cause });
}
