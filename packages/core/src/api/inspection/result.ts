import { clearTimeout, setTimeout } from '../../base/async/node-timers.ts';
import { LONGEST_TIMER } from '../../base/async/waiting.ts';
import { notFound, OperantError } from '../../base/errors.ts';
import { checkKeys } from '../../base/input/checks.ts';
import { type Duration, formatDuration, parseDuration } from '../../base/time/duration.ts';
import { failureError } from '../../model/failure.ts';
import type { OperationRecord } from '../../model/record.ts';
import { watch } from './watch.ts';
import type { Watchers } from './watchers.ts';

export interface ResultOptions {
  /** How long to wait. The operation itself goes on. Default: no limit. */
  timeout?: Duration;
  signal?: AbortSignal;
}

export async function awaitResult(watchers: Watchers, id: string, options: ResultOptions): Promise<unknown> {
  checkKeys('result()', options, ['timeout', 'signal']);
  const timeout = options.timeout === undefined ? undefined : parseDuration('timeout', options.timeout);
  options.signal?.throwIfAborted();
  const controller = new AbortController();
  let record: OperationRecord | undefined;
  const expire = (): void => {
    const state = record
      ? `It is ${record.state}.${record.reason ? ` ${record.reason}` : ''}`
      : 'The store has not answered.';
    const message = `Timed out after ${formatDuration(timeout ?? 0)} waiting for the operation ${id}. ${state}`;
    controller.abort(new OperantError('TIMEOUT', message, { ids: [id] }));
  };
  const timer = timeout === undefined || timeout > LONGEST_TIMER ? undefined : setTimeout(expire, timeout);
  const abort = (): void => controller.abort(options.signal?.reason);
  options.signal?.addEventListener('abort', abort);
  try {
    for (let next = id; ; next = record.duplicateOf) {
      record = undefined as OperationRecord | undefined;
      for await (record of watch(watchers, next, controller.signal));
      if (!record?.duplicateOf) return resultOf(next, record);
    }
  } finally {
    clearTimeout(timer);
    options.signal?.removeEventListener('abort', abort);
  }
}

/** The result of an ended operation, or the reason that it has none, thrown. */
export function resultOf(id: string, record: OperationRecord | undefined, thrown?: unknown): unknown {
  if (!record) throw notFound(id);
  if (record.state === 'finished' && !record.hasLostResult) return record.result;
  throw failureError({ ...record, error: record.errors.at(-1) }, thrown);
}
