import { LIMITS } from '../input/limits.ts';
import { MASK } from './secrets.ts';
import { summarize } from './summary.ts';
import { describeThrown, type Thrown } from './thrown.ts';

const LEAST_ERROR_ROOM = 40;

/** A response is logged as often as its error is, and has its request too. Node keeps that as one text, in `_header`. */
const SECRET_HEADER = /^(?:(?:proxy-)?authorization|(?:set-)?cookie|x-api-key|_header)$/i;

function conceal(key: string): string | undefined {
  return SECRET_HEADER.test(key) ? MASK : undefined;
}

function onError(error: Error, room: number): Thrown {
  return describeThrown(error, Math.max(Math.min(room / 2, LIMITS.textLength), LEAST_ERROR_ROOM));
}

/**
 * The fields of a log line as plain JSON. An error at any depth becomes its name, message, code and stack.
 * Each field has `room` characters to itself, so that a large one crowds out no other.
 */
export function loggable(
  fields: object,
  room: number = LIMITS.logFieldLength,
  count: number = LIMITS.logFields,
): Record<string, unknown> {
  const summaryOf = (key: string): [string, unknown][] => {
    // A getter that throws is caught within the summary.
    const alone = Object.defineProperty({}, key, { enumerable: true, get: () => Reflect.get(fields, key) });
    return Object.entries(summarize(alone, { room: room + key.length, onError, conceal }) ?? {});
  };
  return Object.fromEntries(Object.keys(fields).slice(0, count).flatMap(summaryOf));
}
