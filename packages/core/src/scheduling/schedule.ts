import { hasCode, OperantError } from '../errors.ts';
import { checkInteger } from '../input/checks.ts';
import type { Runtime } from '../runtime.ts';
import { type OperationRecord, toRecord } from '../state/record.ts';
import type { Row } from '../state/row.ts';
import { create } from '../state/transitions.ts';
import type { Replication, Store } from '../store/contract.ts';
import { insertRow } from '../store/writes.ts';
import { formatDuration } from '../time/duration.ts';
import { isTracing, traceSchedule } from '../tracing.ts';
import { describeThrown } from '../values/thrown.ts';
import { confine } from '../windows/detours.ts';
import { Batch } from './batch.ts';
import type { Prepared } from './draft.ts';
import { withMaxPending } from './max-pending.ts';
import { parseReplication, type WriteOptions } from './options.ts';
import { inTransaction, type Target } from './target.ts';

export const WRITE_OPTIONS = ['tx', 'replication', 'maxPending'] as const;

/** Stores checked drafts. Resolves to their records, in order. */
export function schedule(
  runtime: Runtime,
  drafts: readonly Prepared[],
  options: WriteOptions,
  isBatch = true,
): Promise<OperationRecord[]> {
  if (!drafts[0] || !isTracing()) return store(runtime, drafts, options, null);
  return traceSchedule(drafts, isBatch, (trace) => store(runtime, drafts, options, trace));
}

/** `schedule` for a single draft. The most common call skips what it has no use for, which halves its cost. */
export function scheduleOne(runtime: Runtime, draft: Prepared, options: WriteOptions): Promise<OperationRecord> {
  const { settings, connected: client } = runtime;
  const hasOptions =
    options.tx !== undefined ||
    options.replication !== undefined ||
    options.maxPending !== undefined ||
    settings.replication !== undefined ||
    settings.maxPending.size > 0;
  if (!client || hasOptions || draft.id !== undefined || draft.ties || draft.dependencies || isTracing())
    return schedule(runtime, [draft], options, false).then(([record]) => record as OperationRecord);
  const row = confine(create(draft, client.clock.now()));
  return new Promise((done, fail) => {
    // Nobody else knows the id, so the write cannot lose.
    const resolve = (): void => {
      runtime.events.emit('scheduled', row);
      done(toRecord(row, draft.value));
    };
    client.submit({ input: [insertRow(row)], resolve, reject: (error) => fail(afterWriting([row], error)) });
  });
}

function afterWriting(rows: readonly Row[], error: unknown): unknown {
  return hasCode(error, 'UNAVAILABLE')
    ? mayBeStored(
        'UNAVAILABLE',
        error.message,
        rows.map(({ id }) => id),
        error,
      )
    : error;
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
  const access = options.tx === undefined ? client : inTransaction(client.store, options.tx, runtime.fence);
  const confirm = replication?.replicas ? confirmer(client.store, replication) : undefined;

  const { maxPending } = runtime.settings;
  const limited =
    ownLimit !== undefined || (maxPending.size > 0 && drafts.some(({ policy }) => maxPending.has(policy.queue)));
  const limitOf = (row: Row): number | undefined => ownLimit ?? maxPending.get(row.policy.queue);
  const target: Target = limited
    ? withMaxPending(runtime, client, access, limitOf)
    : { access, commit: (group) => access.commit(group) };
  const batch = new Batch(runtime, target, access !== client, drafts, client.clock.now(), trace);

  // In a transaction it is not scheduled until the user commits, which Operant does not see.
  const announce = (row: Row): void =>
    void (access === client && runtime.events.emit(row.state === 'waiting' ? 'waiting' : 'scheduled', row));
  const rows = await batch.store(announce).catch((error: unknown) => {
    throw afterWriting(batch.rows, error);
  });
  if (confirm && rows.length > 0) await confirm(rows.map(({ id }) => id));
  return rows.map((row, index) =>
    row.payload === drafts[index]?.payload ? toRecord(row, drafts[index].value) : toRecord(row),
  );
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
