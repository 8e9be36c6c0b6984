import { hasCode } from '../errors.ts';
import { LIMITS } from '../input/limits.ts';
import type { Ending } from '../state/transitions.ts';
import { encode } from './codec.ts';
import { describeThrown } from './thrown.ts';

const NO_RESULT: Ending = { kind: 'finished', result: null, reason: null };

/** The work is done, so no result, however odd, may fail the operation and have it run again. */
export function finishedWith(value: unknown): Ending {
  if (value === undefined) return NO_RESULT;
  try {
    return { kind: 'finished', result: encodeResult(value), reason: null };
  } catch (error) {
    return { kind: 'finished', result: null, reason: `The result was not stored. ${describeThrown(error).message}` };
  }
}

/** What cannot be kept exactly, such as a class instance, is kept as JSON would show it. */
export function encodeResult(value: unknown): string {
  try {
    return encode('result', value, LIMITS.resultBytes);
  } catch (error) {
    const json = hasCode(error, 'INVALID_PAYLOAD') ? JSON.stringify(value) : undefined;
    if (json === undefined) throw error;
    return encode('result', JSON.parse(json), LIMITS.resultBytes);
  }
}
