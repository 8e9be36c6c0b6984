import type { Outage } from '../base/async/outage.ts';
import { sleep } from '../base/async/waiting.ts';
import { hasCode } from '../base/errors.ts';

/** Errors that a retry would meet again, because they are about the call and not about the store. */
const PERMANENT = ['NOT_FOUND', 'INVALID_ARGUMENT', 'LIMIT_EXCEEDED'] as const;
const RETRY_MS = 200;
const BRIEF_MS = 2000;

/** Has a call that fails tried again, through an outage of the store, until the signal aborts. */
export interface Retries {
  readonly signal: AbortSignal;
  readonly outage?: Outage;
}

/** For a call of the API, whose caller must hear of an outage before long. */
export function briefRetries(): Retries {
  return { signal: AbortSignal.timeout(BRIEF_MS) };
}

export async function withRetries<T>(retries: Retries | undefined, call: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      await pauseOrThrow(error, retries);
    }
  }
}

export async function pauseOrThrow(error: unknown, retries: Retries | undefined): Promise<void> {
  if (!retries || retries.signal.aborted || PERMANENT.some((code) => hasCode(error, code))) throw error;
  retries.outage?.report(error);
  await sleep(RETRY_MS, retries.signal);
}
