import { hasCode } from '../errors.ts';
import { LIMITS } from '../limits.ts';
import { encode, tooLarge } from './codec.ts';
import { isError } from './summary.ts';
import { describeThrown } from './thrown.ts';

/** What cannot be kept exactly, such as a class instance, is kept as JSON would show it. */
export function encodeResult(value: unknown): string {
  try {
    return encode('result', value, LIMITS.resultBytes);
  } catch (error) {
    const json = hasCode(error, 'INVALID_PAYLOAD') ? asJson(value) : undefined;
    if (json === undefined) throw error;
    return encode('result', JSON.parse(json), LIMITS.resultBytes);
  }
}

/** An error within it keeps only its name, message, code and stack. It gives up as soon as the limit is passed. */
function asJson(root: unknown): string | undefined {
  let size = 0;
  const bytesIn = (value: unknown): number => (ArrayBuffer.isView(value) ? value.byteLength : 0);
  return JSON.stringify(root, function (this: Record<string, unknown>, key, value: unknown) {
    const own = isError(this[key]) ? describeThrown(this[key]) : value;
    size += 1 + (Array.isArray(this) ? 0 : key.length) + (typeof own === 'string' ? own.length : 0);
    // A Buffer's toJSON, which makes a number of each byte, is called before this function sees the Buffer itself.
    if (typeof own === 'object' && own !== null) for (const member of Object.values(own)) size += bytesIn(member);
    if (size > LIMITS.resultBytes) throw tooLarge('result', LIMITS.resultBytes);
    return own;
  });
}
