/** On PostgreSQL, a user's open transaction holds the records that it has written. Only the writes that need those should wait. */

import type { Call } from '../base/async/batcher.ts';
import { performance } from '../base/async/node-timers.ts';
import { sleep } from '../base/async/waiting.ts';
import { OperantError } from '../base/errors.ts';
import { CALL_TIMEOUT_MS, type Transaction } from '../ports/store.ts';

const RETRY_MS = 100;
/** How long an Operator or a worker leaves alone what it found locked. */
export const LOCKED_PAUSE_MS = 500;

export interface Commit extends Call<Transaction, boolean> {
  /** Rejects at once if a record is locked, so that the caller can get on with other work. */
  noWait?: boolean;
  waitingSince?: number;
}

const lockErrors = new WeakSet<object>();

export function isLocked(error: unknown): boolean {
  return lockErrors.has(error as object);
}

/** For `catch`: gives `fallback` for a lock, and throws any other error again. */
export function ifLocked<T>(fallback: () => T): (error: unknown) => T {
  return (error) => {
    if (!isLocked(error)) throw error;
    return fallback();
  };
}

/** Sends a commit again after a pause. Waiting here, and not in the server, keeps no connection busy. */
export function waitForLock(commit: Commit, resend: (commit: Commit) => void): void {
  commit.waitingSince ??= performance.now();
  if (!commit.noWait && performance.now() - commit.waitingSince < CALL_TIMEOUT_MS) {
    void sleep(RETRY_MS).then(() => resend(commit));
    return;
  }
  const message =
    'An operation, id or key that this write needs is locked by an open transaction. Try again once that has ended.';
  const error = new OperantError('UNAVAILABLE', message);
  lockErrors.add(error);
  commit.waitingSince = undefined;
  commit.reject(error);
}
