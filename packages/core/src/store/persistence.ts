import { hasCode } from '../errors.ts';
import type { Outage } from '../outage.ts';
import { sleep } from '../time/waiting.ts';

const RETRY_MS = 200;

/** Makes calls go on through an outage, until the signal aborts. */
export interface Persistence {
  readonly signal: AbortSignal;
  readonly outage: Outage;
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
  if (!persistence || persistence.signal.aborted || hasCode(error, 'NOT_FOUND')) throw error;
  persistence.outage.report(error);
  await sleep(RETRY_MS, persistence.signal);
}
