import { hasCode } from '../errors.ts';
import type { Outage } from '../outage.ts';
import { sleep } from '../time/waiting.ts';

/** Errors that say something of the call, and not of the store. */
const LASTING = ['NOT_FOUND', 'INVALID_ARGUMENT', 'LIMIT_EXCEEDED'] as const;
const RETRY_MS = 200;
const BRIEF_MS = 2000;

/** Makes calls go on through an outage, until the signal aborts. */
export interface Persistence {
  readonly signal: AbortSignal;
  readonly outage?: Outage;
}

/** For a call of the API, whose caller must hear of an outage before long. */
export function briefPersistence(): Persistence {
  return { signal: AbortSignal.timeout(BRIEF_MS) };
}

export async function persistently<T>(persistence: Persistence | undefined, call: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      await pauseOrThrow(error, persistence);
    }
  }
}

export async function pauseOrThrow(error: unknown, persistence: Persistence | undefined): Promise<void> {
  if (!persistence || persistence.signal.aborted || LASTING.some((code) => hasCode(error, code))) throw error;
  persistence.outage?.report(error);
  await sleep(RETRY_MS, persistence.signal);
}
