import { LIMITS } from '../input/limits.ts';
import type { Logger, LogLevel, OperationLogger } from '../logger.ts';
import type { StoredLog } from '../state/row.ts';
import { clip, describeThrown, isError } from '../values/thrown.ts';

export type LogLine = Omit<StoredLog, 'attempt' | 'at'>;

/** A field of the user's with one of these names gets an underscore, so that it cannot pass for the line's own. */
const RESERVED = ['level', 'time', 'msg', 'pid'];

/** People write both `info('sent', { to })` and `info({ to }, 'sent')`, so either order is taken. */
export function operationLogger(logger: Logger, bindings: object, keep: (line: LogLine) => void): OperationLogger {
  const at =
    (level: LogLevel) =>
    (first: unknown, second?: unknown): void => {
      const [text, detail] = typeof first === 'string' ? [first, second] : [second, first];
      const fields = fieldsOf(detail);
      const message = typeof text === 'string' ? text : isError(detail) ? describeThrown(detail).message : '';
      const own = Object.entries(fields ?? {}).map(([key, value]) => [
        key in bindings || RESERVED.includes(key) ? `_${key}` : key,
        value,
      ]);
      logger[level]({ ...Object.fromEntries(own), ...bindings }, clip(message));
      if (level !== 'debug') keep({ level, message: clip(message.slice(0, LIMITS.logLength)), ...storable(fields) });
    };
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

/** Fields that are large, or that JSON cannot hold, go only to the logger. */
function storable(fields: object | undefined): { fields?: unknown } {
  try {
    const json = JSON.stringify(fields, (key, value: unknown) => (key === 'stack' ? undefined : value));
    return json.length <= LIMITS.logLength ? { fields: JSON.parse(json) } : {};
  } catch {
    return {};
  }
}

function fieldsOf(detail: unknown): object | undefined {
  if (isError(detail)) return { error: describeThrown(detail) };
  if (detail === undefined || (typeof detail === 'object' && detail !== null && !Array.isArray(detail))) return detail;
  return { value: detail };
}
