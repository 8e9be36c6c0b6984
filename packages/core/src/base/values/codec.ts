import { types } from 'node:util';
import { DevalueError, parse, stringify } from 'devalue';
import { OperantError } from '../errors.ts';
import { LIMITS } from '../limits.ts';
import { describeThrown } from './thrown.ts';

/**
 * A stored value is one line of text: empty for `undefined`, JSON where JSON is exact, and otherwise
 * this mark followed by devalue's format.
 */
const RICH = '~';

// devalue would store all the memory behind a view, and small Buffers share theirs with unrelated data.
const REDUCERS = {
  Buffer: (value: unknown): unknown => Buffer.isBuffer(value) && [value.toString('base64')],
  View: (value: unknown): unknown =>
    ArrayBuffer.isView(value) && value.byteLength !== value.buffer.byteLength && [copyOfView(value)],
};
const REVIVERS = {
  Buffer: ([base64]: [string]): Buffer => Buffer.from(base64, 'base64'),
  View: ([view]: [ArrayBufferView]): ArrayBufferView => view,
};

/** `subject` names the value in errors, and begins the path to the part that is refused. */
export function encode(subject: string, value: unknown, maxBytes: number): string {
  if (value === undefined) return '';
  const isJson = jsonSize(value, LIMITS.depth, maxBytes) <= maxBytes;
  const text = isJson ? JSON.stringify(value) : encodeRich(subject, value, maxBytes);
  if (text.length * 3 > maxBytes && Buffer.byteLength(text) > maxBytes) throw tooLarge(subject, maxBytes);
  return text;
}

export function decode(text: string | null): unknown {
  if (!text) return undefined;
  return text.startsWith(RICH) ? parse(text.slice(1), REVIVERS) : JSON.parse(text);
}

/** Whether a stored value is in a format other than JSON. */
export function isRich(text: string | null | undefined): text is string {
  return !!text?.startsWith(RICH);
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  // The last test admits objects from another realm, such as a test runner's.
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** A lower bound on the size of the value as JSON. Infinity if JSON would change it, or it is past a limit. */
function jsonSize(value: unknown, depth: number, room: number): number {
  if (typeof value === 'string') return value.length + 2;
  if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0) ? 1 : Infinity;
  if (typeof value === 'boolean' || value === null) return 4;
  if (typeof value !== 'object' || depth === 0) return Infinity;
  let size = 2;
  if (Array.isArray(value)) {
    for (let i = 0; i < value.length && size <= room; i++) size += jsonSize(value[i], depth - 1, room - size);
    return size;
  }
  if (!isPlainObject(value) || Object.getPrototypeOf(value) === null) return Infinity;
  if (Object.getOwnPropertySymbols(value).length > 0) return Infinity;
  for (const key in value) {
    size += key.length + jsonSize(value[key], depth - 1, room - size);
    if (size > room) break;
  }
  return size;
}

function encodeRich(subject: string, value: unknown, maxBytes: number): string {
  checkBounds(subject, value, maxBytes);
  try {
    // devalue leaves half surrogate pairs as they are, and UTF-8 cannot carry them.
    return RICH + stringify(value, REDUCERS).replace(/\p{Cs}/gu, (half) => JSON.stringify(half).slice(1, -1));
  } catch (cause) {
    const problem =
      cause instanceof DevalueError
        ? `${subject}${cause.path} is ${kindOf(cause.value)}, which cannot be stored.`
        : `${subject} cannot be stored: ${describeThrown(cause).message}.`;
    const wayOut = 'Use plain objects, arrays, texts, numbers, dates, big integers, bytes, maps and sets.';
    throw new OperantError('INVALID_PAYLOAD', `${problem} ${wayOut}`);
  }
}

/** Refuses what is too deep or plainly too large, before any time goes into encoding it. */
function checkBounds(subject: string, root: unknown, maxBytes: number): void {
  const seen = new Set<unknown>();
  let size = 0;
  const visit = (value: unknown, depth: number): void => {
    size += 1;
    if (typeof value === 'string') size += value.length;
    else if (ArrayBuffer.isView(value) || types.isAnyArrayBuffer(value)) size += value.byteLength;
    if (size > maxBytes) throw tooLarge(subject, maxBytes);
    const children = seen.has(value) ? undefined : childrenOf(value);
    if (!children) return;
    if (depth === LIMITS.depth) throw tooDeep(subject);
    seen.add(value);
    for (const child of children) visit(child, depth + 1);
  };
  visit(root, 0);
}

/** The values directly inside a container, or undefined if the value is not one. */
function childrenOf(value: unknown): Iterable<unknown> | undefined {
  if (Array.isArray(value) || types.isSet(value)) return value;
  if (types.isMap(value)) return [...value.keys(), ...value.values()];
  return isPlainObject(value) ? Object.values(value) : undefined;
}

function copyOfView(view: ArrayBufferView): ArrayBufferView {
  const View = view.constructor as new (buffer: ArrayBufferLike) => ArrayBufferView;
  return new View(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
}

function kindOf(value: unknown): string {
  if (typeof value !== 'object' || value === null) return `a ${typeof value}`;
  return isPlainObject(value)
    ? 'an object with a symbol or __proto__ as a key'
    : `an instance of ${value.constructor?.name || 'a class'}`;
}

export function tooLarge(subject: string, maxBytes: number): OperantError {
  const message = `${subject} is larger than the limit of ${maxBytes / 1024} KB. Keep the data elsewhere and pass a reference to it.`;
  return new OperantError('LIMIT_EXCEEDED', message);
}

export function tooDeep(subject: string): OperantError {
  return new OperantError('LIMIT_EXCEEDED', `${subject} is nested more than ${LIMITS.depth} deep, which is the limit.`);
}
