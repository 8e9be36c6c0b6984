import { OperantError } from '../errors.ts';
import { formatDuration } from '../time/duration.ts';
import type { Row } from './row.ts';
import type { Ending } from './transitions.ts';

export function timeoutError({ policy }: Row): OperantError {
  return new OperantError('TIMEOUT', `The attempt timed out: its timeout is ${formatDuration(policy.timeout ?? 0)}.`);
}

/** Costs a try. It has no stack, which would only show the timer. */
export function timeoutEnding(row: Row): Ending {
  const { name, code, message } = timeoutError(row);
  return { kind: 'threw', error: { name, code, message } };
}
