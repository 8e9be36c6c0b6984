import { setTimeout as sleep } from 'node:timers/promises';
import { OperantError } from 'operant';

/** Repeats a call through an outage. */
export async function insist<T>(call: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof OperantError && error.code === 'UNAVAILABLE')) throw error;
      await sleep(200);
    }
  }
}
