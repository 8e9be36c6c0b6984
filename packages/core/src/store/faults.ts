import { type ErrorCode, OperantError } from '../errors.ts';
import { sleep } from '../time/waiting.ts';
import { describeThrown } from '../values/thrown.ts';

/** A call to a server gives up after this long, so that users hear of a fault within 10 s. */
export const CALL_TIMEOUT_MS = 8000;

/**
 * A driver's error as one of ours. Drivers attach commands, with their payloads and passwords,
 * so only the name, message, code and stack go on as the cause.
 */
export function fault(code: ErrorCode, summary: string, error: unknown, wayOut = ''): OperantError {
  const thrown = describeThrown(error);
  const message = `${summary}: ${thrown.message.replace(/\.$/, '')}.${wayOut && ` ${wayOut}`}`;
  return new OperantError(code, message, { cause: Object.assign(new Error(thrown.message), thrown) });
}

export function isCertificateError(error: unknown): boolean {
  return /CERT|UNABLE_TO_VERIFY/.test(describeThrown(error).code ?? '');
}

/** Rejects if `call` has not settled in time, for drivers that would wait for ever. It keeps no process alive. */
export function withDeadline<T>(call: Promise<T>, ms: number = CALL_TIMEOUT_MS): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`no answer within ${ms / 1000} s`)), ms).unref();
    call.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** How long a call waits for a server that is restarting, loading its data or moving it. */
const RIDE_OUT_MS = 5000;
const RIDE_OUT_PAUSE_MS = 100;

/** Makes the call again for as long as it meets errors that pass by themselves, and that mean that nothing was done. */
export async function rideOut<T>(call: () => Promise<T>, isPassing: (error: unknown) => boolean): Promise<T> {
  for (const deadline = performance.now() + RIDE_OUT_MS; ; await sleep(RIDE_OUT_PAUSE_MS)) {
    try {
      return await call();
    } catch (error) {
      if (!isPassing(error) || performance.now() > deadline) throw error;
    }
  }
}
