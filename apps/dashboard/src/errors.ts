import { OperantError } from '@operant/core';

/** Bad input, whose message is shown beside the field that it was typed in. */
export class FieldError extends Error {
  constructor(
    readonly field: string,
    message: string,
  ) {
    super(message);
  }
}

/** Blames a field for what core refuses. */
export function inField<T>(field: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw blame(field, error);
  }
}

export function blame(field: string, error: unknown): unknown {
  return error instanceof OperantError && statusOf(error) === 400 ? new FieldError(field, error.message) : error;
}

export function statusOf({ code }: OperantError): number {
  if (code === 'NOT_FOUND') return 404;
  if (code === 'WRONG_STATE') return 409;
  return ['UNAVAILABLE', 'ACCESS_DENIED', 'UNSAFE_STORE', 'NEWER_FORMAT', 'CLOSED'].includes(code) ? 503 : 400;
}
