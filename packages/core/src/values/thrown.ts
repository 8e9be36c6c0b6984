import { inspect, types } from 'node:util';
import { LIMITS } from '../input/limits.ts';

/** What is kept of a thrown value. */
export interface Thrown {
  readonly name: string;
  readonly message: string;
  readonly code?: string;
  /** Includes the stacks of its causes. */
  readonly stack?: string;
}

const CAUSES_KEPT = 4;

/** Cuts a text to the limit, and replaces what PostgreSQL and UTF-8 cannot hold. */
export function clip(text: string): string {
  const cut = text.length > LIMITS.textLength ? `${text.slice(0, LIMITS.textLength)}… (cut)` : text;
  return cut.replace(/[\0\p{Cs}]/gu, '\uFFFD');
}

/** Never throws, whatever getters or proxies the value has. */
export function describeThrown(value: unknown): Thrown {
  try {
    if (!isError(value)) {
      return { name: 'Error', message: clip(typeof value === 'string' ? value : inspect(value, { depth: 2 })) };
    }
    const { code } = value as { code?: unknown };
    // Node reports a refused connection as an AggregateError with no message of its own.
    const inner: unknown = value.message === '' && 'errors' in value && Array.isArray(value.errors) && value.errors[0];
    return {
      name: clip(String(value.name)),
      message: clip(String(isError(inner) ? inner.message : value.message)),
      ...(typeof code === 'string' || typeof code === 'number' ? { code: clip(String(code)) } : {}),
      stack: clip(stackOf(value, CAUSES_KEPT)),
    };
  } catch {
    return { name: 'Error', message: 'A value that cannot be read was thrown.' };
  }
}

export function isError(value: unknown): value is Error {
  return types.isNativeError(value) || value instanceof Error;
}

function stackOf(error: Error, causes: number): string {
  const stack = String(error.stack ?? error.message);
  return causes > 0 && isError(error.cause) ? `${stack}\nCaused by: ${stackOf(error.cause, causes - 1)}` : stack;
}
