import { inspect, types } from 'node:util';
import { isSecret, MASK, maskText } from '@operant/core';

/** A stored value for people to read, with its secrets masked at any depth. */
export function showMasked(value: unknown, oneLine: boolean = false): string {
  const options = oneLine
    ? { breakLength: Infinity, compact: true, depth: 2, maxStringLength: 60, maxArrayLength: 5 }
    : { depth: 20, maxStringLength: 20_000, maxArrayLength: 500, breakLength: 60 };
  return inspect(mask(value), options);
}

export function mask(value: unknown, done: Map<unknown, unknown> = new Map()): unknown {
  if (typeof value === 'string' || value instanceof URL || value instanceof URLSearchParams)
    return maskText(String(value));
  if (done.has(value)) return done.get(value);
  const isRecord =
    typeof value === 'object' && value !== null && [Object.prototype, null].includes(Object.getPrototypeOf(value));
  if (!isRecord && !Array.isArray(value) && !types.isMap(value) && !types.isSet(value)) return value;
  done.set(value, '[Circular]');
  // A form field or a header is often a pair, such as { name: 'password', value }.
  const isNamedSecret =
    isRecord &&
    Object.entries(value).some(([key, member]) => /^(?:name|key|field|header|id)$/i.test(key) && isName(member));
  const entry = ([key, member]: [unknown, unknown]): [unknown, unknown] => [
    key,
    isSecret(key) || (isNamedSecret && /^(?:val|value|values|data)$/i.test(String(key))) ? MASK : mask(member, done),
  ];
  const masked = types.isMap(value)
    ? new Map([...value].map(entry))
    : isRecord
      ? Object.fromEntries(Object.entries(value).map(entry))
      : // A list of headers or arguments has each secret after its name.
        [...(value as Iterable<unknown>)].map((member, index, all) =>
          isName(all[index - 1]) ? MASK : mask(member, done),
        );
  done.set(value, masked);
  return masked;
}

function isName(member: unknown): boolean {
  return typeof member === 'string' && /^[\w-]{1,40}$/.test(member) && isSecret(member);
}
