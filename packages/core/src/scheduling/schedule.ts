import { hasCode, OperantError } from '../errors.ts';
import { checkInteger } from '../input/checks.ts';
import type { Runtime } from '../runtime.ts';
import { type OperationRecord, toRecord } from '../state/record.ts';
import type { Row } from '../state/row.ts';
import { create } from '../state/transitions.ts';
import type { Replication, Store } from '../store/contract.ts';
import { formatDuration } from '../time/duration.ts';
import { isTracing, traceSchedule } from '../tracing.ts';
import { describeThrown } from '../values/thrown.ts';
import type { Prepared } from './draft.ts';
import { insert, type Target } from './insert.ts';
import { withMaxPending } from './max-pending.ts';
import { parseReplication, type WriteOptions } from './options.ts';

export const WRITE_OPTIONS = ['tx', 'replication', 'maxPending'] as const;

/** Stores checked drafts. Resolves to their records, in order. */
export function schedule(
  runtime: Runtime,
  drafts: readonly Prepared[],
  options: WriteOptions,
): Promise<OperationRecord[]> {
  if (!drafts[0] || !isTracing()) return store(runtime, drafts, options, null);
  return traceSchedule(drafts[0].policy, drafts.length, (trace) => store(runtime, drafts, options, trace));
}

async function store(
  runtime: Runtime,
  drafts: readonly Prepared[],
  options: WriteOptions,
  trace: string | null,
): Promise<OperationRecord[]> {
  const replication =
    options.replication === undefined ? runtime.settings.replication : parseReplication(options.replication);
  const ownLimit =
    options.maxPending === undefined ? undefined : checkInteger('maxPending', options.maxPending, 0, Infinity);
  const client = await runtime.client();
  const target = options.tx === undefined ? client : inTransaction(client.store, options.tx);
  const confirm = replication?.replicas ? confirmer(client.store, replication) : undefined;
  const now = client.clock.now();
  const rows = drafts.map((draft) => create(draft, now, trace));
  const ids = (): string[] => rows.map((row) => row.id);

  const { maxPending } = runtime.settings;
  const limited =
    ownLimit !== undefined || (maxPending.size > 0 && rows.some((row) => maxPending.has(row.policy.queue)));
  const limitOf = (row: Row): number | undefined => ownLimit ?? maxPending.get(row.policy.queue);
  const existing = await insert(limited ? withMaxPending(client, target, limitOf) : target, rows).catch(
    (error: unknown) => {
      throw hasCode(error, 'UNAVAILABLE') ? mayBeStored('UNAVAILABLE', error.message, ids(), error) : error;
    },
  );
  if (confirm && rows.length > 0) await confirm(ids());

  return rows.map((row, index) => {
    const stored = existing.size > 0 ? existing.get(row.id) : undefined;
    if (stored && stored.token !== row.token) return toRecord(stored);
    // In a transaction it is not scheduled until the user commits, which Operant does not see.
    if (options.tx === undefined) runtime.events.emit('scheduled', row);
    return toRecord(row, drafts[index]?.value);
  });
}

function inTransaction(store: Store, transaction: unknown): Target {
  const writer = store.within?.(transaction);
  if (!writer) {
    const message =
      'tx needs the PostgreSQL store: this store cannot join a transaction. Schedule after the commit, with an id.';
    throw new OperantError('UNSUPPORTED', message);
  }
  return {
    read: (ids) => writer.read(ids),
    commit: async (group) => (await writer.commit(group.map((write) => [write]))).every(Boolean),
  };
}

function confirmer(store: Store, replication: Replication): (ids: string[]) => Promise<void> {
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
    throw mayBeStored(
      'NOT_REPLICATED',
      `Only ${reached} of ${replicas} replicas confirmed the write within ${formatDuration(timeout)}.`,
      ids,
    );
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
