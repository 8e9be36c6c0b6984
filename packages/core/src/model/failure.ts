import { OperantError } from '../base/errors.ts';
import type { Thrown } from '../base/values/thrown.ts';
import { errorFrom } from '../base/values/thrown.ts';
import type { State } from './row.ts';

/** What a caller is told of an operation that has failed, was canceled, or has lost its result. It is plain JSON. */
export interface Failure {
  readonly id: string;
  /** The name of its class. */
  readonly name: string;
  readonly state: State;
  readonly reason: string | null;
  /** The last error. */
  readonly error: Thrown | undefined;
}

/** `thrown` is the error itself, for a caller in the process that threw it. */
export function failureError({ id, name, state, reason, error }: Failure, thrown?: unknown): OperantError {
  if (state === 'canceled') {
    const message = `${name} (${id}) was canceled${reason ? `: ${reason}` : '.'}`;
    return new OperantError('OPERATION_CANCELED', message, { ids: [id] });
  }
  if (state === 'finished')
    return new OperantError('RESULT_NOT_STORED', `${name} (${id}) has finished. ${reason}`, { ids: [id] });
  const cause = thrown ?? errorFrom(error);
  return new OperantError('OPERATION_FAILED', `${name} (${id}) failed: ${error?.message}`, { ids: [id], cause });
}
