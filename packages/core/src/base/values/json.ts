import { types } from 'node:util';

/** A value can hold one object many times, and JSON writes it out each time. Past this many characters, the rest is left out. */
const MOST_REPEATED = 4_000_000;

/**
 * A value as plain JSON, for readers in other languages: the view `records`, and the `operant` command.
 *
 *   date, URL, regular expression, big integer   a text          bytes                 a text in base64
 *   set                                          a list          map                   a list of [key, value] pairs
 *   NaN, an infinity, `undefined` in a list      null            `undefined` member    left out
 *   an object within itself                      "[Circular]"    -0                    0
 */
export function toJson(root: unknown, indent?: number): string {
  const [ancestors, seen] = [new Set<unknown>(), new Set<unknown>()];
  let repeated = 0;
  const convert = (value: unknown, isRepeat: boolean): unknown => {
    if (isRepeat) repeated += typeof value === 'string' ? value.length + 1 : 4;
    if (typeof value === 'bigint' || types.isRegExp(value) || value instanceof URLSearchParams) return String(value);
    if (typeof value !== 'object' || value === null) return value;
    if (ancestors.has(value)) return '[Circular]';
    const isAgain = isRepeat || seen.has(value);
    if (isAgain && repeated > MOST_REPEATED) return '[Repeated]';
    seen.add(value);
    if (ArrayBuffer.isView(value) || types.isAnyArrayBuffer(value)) return convert(base64Of(value), isAgain);
    if (types.isBoxedPrimitive(value)) return convert(value.valueOf(), isAgain);
    if ('toJSON' in value && typeof value.toJSON === 'function') return value.toJSON();
    ancestors.add(value);
    const converted =
      Array.isArray(value) || types.isSet(value) || types.isMap(value)
        ? Array.from(value, (member) => convert(member, isAgain))
        : Object.fromEntries(Object.entries(value).map(([key, member]) => [key, convert(member, isAgain)]));
    ancestors.delete(value);
    return converted;
  };
  return JSON.stringify(convert(root, false), undefined, indent) ?? 'null';
}

function base64Of(bytes: ArrayBufferView | ArrayBufferLike): string {
  const buffer = ArrayBuffer.isView(bytes)
    ? Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength)
    : Buffer.from(bytes);
  return buffer.toString('base64');
}
