import { clearTimeout, performance, setTimeout } from '../../base/async/node-timers.ts';
import { sleep } from '../../base/async/waiting.ts';
import { type ErrorCode, OperantError } from '../../base/errors.ts';
import { describeThrown } from '../../base/values/thrown.ts';
import { CALL_TIMEOUT_MS } from '../store.ts';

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
const TRANSIENT_MS = 5000;
const TRANSIENT_PAUSE_MS = 100;

/** Makes the call again for as long as it meets transient errors, which must mean that the server did nothing. */
export async function retryWhileTransient<T>(
  call: () => Promise<T>,
  isTransient: (error: unknown) => boolean,
): Promise<T> {
  for (const deadline = performance.now() + TRANSIENT_MS; ; await sleep(TRANSIENT_PAUSE_MS)) {
    try {
      return await call();
    } catch (error) {
      if (!isTransient(error) || performance.now() > deadline) throw error;
    }
  }
}
