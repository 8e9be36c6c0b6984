import { type ErrorCode, OperantError } from '../errors.ts';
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
