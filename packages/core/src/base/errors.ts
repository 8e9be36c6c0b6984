import { inspect } from 'node:util';

/** Stable codes: programs may branch on them. `docs/reference/errors.md` says what each one means. */
export type ErrorCode =
  | 'INVALID_ARGUMENT'
  | 'INVALID_CLASS'
  | 'INVALID_CONFIG'
  | 'INVALID_PAYLOAD'
  | 'INVALID_FILE'
  | 'LIMIT_EXCEEDED'
  | 'UNKNOWN_CLASS'
  | 'ID_CONFLICT'
  | 'KEY_HELD'
  | 'QUEUE_FULL'
  | 'NOT_FOUND'
  | 'WRONG_STATE'
  | 'UNSUPPORTED'
  | 'UNAVAILABLE'
  | 'ACCESS_DENIED'
  | 'UNSAFE_STORE'
  | 'NEWER_FORMAT'
  | 'NOT_REPLICATED'
  | 'OPERATION_FAILED'
  | 'OPERATION_CANCELED'
  | 'OPERATION_POSTPONED'
  | 'RESULT_NOT_STORED'
  | 'TIMEOUT'
  | 'INTERRUPTED'
  | 'TOO_MANY_ABANDONED'
  | 'CLOSED';

const BRAND = Symbol.for('operant.error');

/** Every error that Operant raises. */
export class OperantError extends Error {
  override readonly name: string = 'OperantError';
  readonly code: ErrorCode;
  /** The operations that the error is about. After a failed write, those that may be stored. */
  declare readonly ids?: readonly string[];
  /** The first of `ids`. */
  declare readonly id?: string;

  /** The position of the item that `scheduleMany` refused. */
  declare readonly index?: number;

  constructor(code: ErrorCode, message: string, details: { cause?: unknown; ids?: readonly string[] } = {}) {
    super(message, 'cause' in details ? { cause: details.cause } : undefined);
    this.code = code;
    if (details.ids) Object.assign(this, { id: details.ids[0], ids: details.ids });
    Object.defineProperty(this, BRAND, { value: true });
  }

  /** The ESM and CommonJS builds can meet in one process, and must know each other's errors. */
  static override [Symbol.hasInstance](value: unknown): value is OperantError {
    return typeof value === 'object' && value !== null && BRAND in value;
  }
}

export function hasCode(error: unknown, code: ErrorCode): error is OperantError {
  return error instanceof OperantError && error.code === code;
}

/** A value as it appears in a message: short, on one line, with control characters escaped. */
export function show(value: unknown): string {
  return inspect(value, { depth: 1, maxStringLength: 80, maxArrayLength: 5, breakLength: Infinity });
}

/** `subject` names the value and where it was given; `rule` goes on from "but". */
export function invalid(subject: string, value: unknown, rule: string): OperantError {
  return new OperantError('INVALID_ARGUMENT', `${subject} is ${show(value)}, but ${rule}`);
}

export function notFound(id: string): OperantError {
  const message = `There is no operation with the id ${show(id)}. It was never stored, or it has been pruned or deleted.`;
  return new OperantError('NOT_FOUND', message, { ids: [id] });
}

/** For a value that an earlier step guarantees. A broken assumption fails here, and not far from its cause. */
export function defined<T>(value: T | null | undefined): T {
  if (value === undefined || value === null)
    throw new Error('A value that must exist is missing. This is a bug in Operant.');
  return value;
}
