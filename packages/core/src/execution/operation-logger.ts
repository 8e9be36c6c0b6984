import { LIMITS } from '../base/limits.ts';
import type { Logger, LogLevel, OperationLogger } from '../base/logger.ts';
import { isPlainObject } from '../base/values/codec.ts';
import { loggable } from '../base/values/loggable.ts';
import { isError } from '../base/values/summary.ts';
import { clip } from '../base/values/text.ts';
import { describeThrown, maskedClip } from '../base/values/thrown.ts';
import type { StoredLog } from '../model/row.ts';

export type LogLine = Omit<StoredLog, 'attempt' | 'at'>;

/** A field of the user's with one of these names gets an underscore, so that it cannot pass for the line's own. */
const RESERVED = ['level', 'time', 'msg', 'pid'];

/** Ever tighter cuts of a line's fields, until they fit the store: the characters for each, and how many are kept. */
const CUTS = [[1000], [500], [250], [100], [20], [20, 10], [20, 3]] as const;

/** People write both `info('sent', { to })` and `info({ to }, 'sent')`, so either order is taken. */
export function operationLogger(logger: Logger, bindings: object, keep: (line: LogLine) => void): OperationLogger {
  const at =
    (level: LogLevel) =>
    (first: unknown, second?: unknown): void => {
      const [text, detail] = typeof first === 'string' ? [first, second] : [second, first];
      const fields = fieldsOf(detail);
      const message =
        typeof text === 'string' ? maskedClip(text) : isError(detail) ? describeThrown(detail).message : '';
      const own = Object.entries(loggable(fields ?? {})).map(([key, value]) => [
        key in bindings || RESERVED.includes(key) ? `_${key}` : key,
        value,
      ]);
      logger[level]({ ...Object.fromEntries(own), ...bindings }, message);
      if (level !== 'debug') keep({ level, message: clip(message, LIMITS.logLength), ...(fields && storable(fields)) });
    };
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

function storable(fields: object): { fields?: unknown } {
  for (const [room, count] of CUTS) {
    const json = JSON.stringify(loggable(fields, room, count));
    if (json.length <= LIMITS.logLength) return { fields: JSON.parse(json) };
  }
  return {};
}

function fieldsOf(detail: unknown): object | undefined {
  if (detail === undefined || isPlainObject(detail)) return detail;
  if (isError(detail)) return { error: detail };
  const hasFields = typeof detail === 'object' && detail !== null && !(Symbol.iterator in detail || 'toJSON' in detail);
  return hasFields ? detail : { value: detail };
}
