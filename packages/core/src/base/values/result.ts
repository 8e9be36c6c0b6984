import { types } from 'node:util';
import { hasCode, OperantError } from '../errors.ts';
import { LIMITS } from '../limits.ts';
import { encode, isPlainObject, tooDeep, tooLarge } from './codec.ts';
import { isHttpRequest } from './secrets.ts';
import { isError } from './summary.ts';
import { describeThrown } from './thrown.ts';

/**
 * A result is kept exactly where it can be. An instance within it becomes the plain data that `Stored` shows for it, and the
 * values around that instance stay as they are.
 */
export function encodeResult(value: unknown): string {
  try {
    return encode('result', value, LIMITS.resultBytes);
  } catch (error) {
    if (!hasCode(error, 'INVALID_PAYLOAD') || typeof value !== 'object') throw error;
    return encode('result', asPlainData(value), LIMITS.resultBytes);
  }
}

function asPlainData(root: unknown): unknown {
  const above = new Set<unknown>();
  let size = 0;
  const convert = (value: unknown, path: string): unknown => {
    size += typeof value === 'string' ? value.length + 1 : 1;
    if (size > LIMITS.resultBytes) throw tooLarge('result', LIMITS.resultBytes);
    if (typeof value === 'function') return undefined;
    if (typeof value !== 'object' || value === null || isKeptExactly(value)) return value;
    if (above.has(value)) throw refusal(path, 'refers to itself through an instance');
    if (above.size === LIMITS.depth) throw tooDeep('result');
    above.add(value);
    const converted = convertObject(value, path);
    above.delete(value);
    return converted;
  };
  const convertObject = (value: object, path: string): unknown => {
    const inner = (member: unknown, index: number): unknown => convert(member, `${path}[${index}]`);
    if (Array.isArray(value)) return Array.from(value, inner);
    if (types.isSet(value)) return new Set(Array.from(value, inner));
    if (types.isMap(value)) return new Map(Array.from(value, inner) as [unknown, unknown][]);
    if (isError(value)) return describeThrown(value);
    // A request that the user has written out as plain data is a value like any other.
    if (isHttpRequest(value) && ![...above, value.headers].every(isOnlyData))
      throw refusal(path, 'is a request of an HTTP client, whose headers may hold credentials');
    if ('toJSON' in value && typeof value.toJSON === 'function') return convert(value.toJSON(), path);
    const members = membersOf(value).filter(([, member]) => typeof member !== 'function');
    if (!isPlainObject(value) && (members.length === 0 || isStillToCome(value)))
      throw refusal(path, `is an instance of ${value.constructor?.name || 'a class'}, whose contents would be lost`);
    return Object.fromEntries(members.map(([key, member]) => [key, convert(member, `${path}.${key}`)]));
  };
  return convert(root, 'result');
}

function isOnlyData(value: unknown): boolean {
  return (
    Array.isArray(value) ||
    (isPlainObject(value) && !Object.values(value).some((member) => typeof member === 'function'))
  );
}

function isKeptExactly(value: object): boolean {
  return (
    types.isDate(value) ||
    types.isRegExp(value) ||
    types.isArrayBuffer(value) ||
    ArrayBuffer.isView(value) ||
    value instanceof URL ||
    value instanceof URLSearchParams
  );
}

/** A promise, a stream or the body of a response holds nothing yet, whatever fields it has. */
function isStillToCome(value: object): boolean {
  return Symbol.asyncIterator in value || 'bodyUsed' in value || typeof Reflect.get(value, 'then') === 'function';
}

/** The fields of an object, and what the getters of its classes give, since its type shows both. */
function membersOf(value: object): [string, unknown][] {
  const keys = new Set(Object.keys(value));
  for (
    let owner = Object.getPrototypeOf(value);
    owner && Object.getPrototypeOf(owner);
    owner = Object.getPrototypeOf(owner)
  )
    for (const [key, { get }] of Object.entries(Object.getOwnPropertyDescriptors(owner))) if (get) keys.add(key);
  return [...keys].map((key) => [key, Reflect.get(value, key)]);
}

function refusal(path: string, problem: string): OperantError {
  return new OperantError('INVALID_PAYLOAD', `${path} ${problem}. Return the plain data that you need of it.`);
}
