import { notFound } from '../../base/errors.ts';
import { isStorable } from '../../base/input/checks.ts';
import { type OperationRecord, toRecord } from '../../model/record.ts';
import { hasEnded, type Row } from '../../model/row.ts';
import type { Watchers } from './watchers.ts';

/** Gives the record now, and again at each change of state or progress, until the operation has ended. */
export async function* watch(
  watchers: Watchers,
  id: string,
  signal?: AbortSignal,
): AsyncGenerator<OperationRecord, void> {
  signal?.throwIfAborted();
  if (!isStorable(id)) throw notFound(id);
  const seen: (Row | undefined)[] = [];
  let failure: { error: unknown } | undefined;
  let wake = (): void => {};
  const see = (row: Row | undefined): void => {
    // A slow reader gets the latest progress, not a queue of it.
    if (row?.state === 'running' && seen.length > 1 && seen.slice(-2).every((last) => last?.state === 'running'))
      seen.pop();
    seen.push(row);
    wake();
  };
  const fail = (error: unknown): void => {
    failure = { error };
    wake();
  };
  const abort = (): void => fail(signal?.reason);
  signal?.addEventListener('abort', abort);
  const stop = watchers.add({ id, see, fail });
  // Unlike later reads, the first reports a store that cannot be reached.
  let shown: Row | undefined;
  const first = watchers.read(id);
  first.then((row) => seen.length === 0 && !shown && see(row), fail);
  try {
    while (!shown || !hasEnded(shown.state)) {
      if (seen.length === 0 && !failure) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      }
      if (failure) throw failure.error;
      const row = seen.shift();
      if (!row) throw notFound(id);
      for (const state of statesBetween(shown, row)) yield toRecord(state);
      shown = row;
    }
  } finally {
    stop();
    signal?.removeEventListener('abort', abort);
  }
}

/** Polling can miss a short state. The row's times show which it went through, so those are given too. */
function statesBetween(shown: Row | undefined, row: Row): Row[] {
  if (!shown) return [row];
  const earlier = { ...row, finishedAt: null, result: null, reason: null, errors: shown.errors, progress: null };
  const started = row.attempts > shown.attempts;
  const missed: Row[] = [];
  if (row.queuedAt !== shown.queuedAt && row.state !== 'queued' && shown.state !== 'queued') {
    missed.push({ ...earlier, state: 'queued', attempts: row.attempts - Number(started), startedAt: shown.startedAt });
  }
  if (started && row.state !== 'running') missed.push({ ...earlier, state: 'running', progress: row.progress });
  const changed = (['state', 'progress', 'attempts', 'shouldRunAt', 'reason'] as const).some(
    (field) => row[field] !== shown[field],
  );
  return changed || missed.length > 0 ? [...missed, row] : missed;
}
