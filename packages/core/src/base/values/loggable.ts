import { Stream } from 'node:stream';
import { LIMITS } from '../limits.ts';
import { isPlainObject } from './codec.ts';
import { isCredential, isHttpRequest, isSignedParameter, MASK, maskText, maskUrls } from './secrets.ts';
import { summarize } from './summary.ts';
import { clip } from './text.ts';
import { describeThrown, type Thrown } from './thrown.ts';

const LEAST_ERROR_ROOM = 40;

const QUERY = /^(?:params|query|qs|searchParams)$/;
const REQUEST_TEXT = /(?:url|uri|href|^data|^body)$/i;

/** An HTTP client's response is logged as often as its error is, and it too holds the request with its credentials. */
function conceal(key: string, value: unknown): string | undefined {
  if (isCredential(key, value)) return MASK;
  if (value instanceof URL) return maskText(value.href);
  if (key === 'config' && isHttpRequest(value)) return `[${String(value.method).toUpperCase()} request]`;
  if (QUERY.test(key) && isPlainObject(value) && Object.keys(value).some(isSignedParameter))
    return maskText(`?${new URLSearchParams(value as Record<string, string>)}`);
  // Node's requests, responses and sockets are streams. They hold the headers and the URL many times over.
  if (value instanceof Stream) return `[${value.constructor.name}]`;
  if (typeof value !== 'string') return undefined;
  return (REQUEST_TEXT.test(key) ? maskText : maskUrls)(clip(value, LIMITS.logFieldLength));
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
