import { inspect, types } from 'node:util';
import { clip } from './text.ts';

const DEEPEST = 20;
/** What each value costs beyond its text, so that no number of empty ones is free. */
const OVERHEAD = 4;
const NAME_LENGTH = 40;
const LEFT_OUT = '…';

export interface SummaryRules {
  /** About how many characters the summary may take. The time that it takes is bounded by this too. */
  readonly room: number;
  /** Gives what stands for an error. Errors carry requests, with their tokens, so none is ever copied. */
  onError(error: Error, room: number): unknown;
  /** Gives a text to stand for a value, or undefined to have the value copied. */
  conceal?(key: string, value: unknown): string | undefined;
}

export function isError(value: unknown): value is Error {
  return types.isNativeError(value) || value instanceof Error;
}

/** A copy of any value as plain JSON, cut to a size. Never throws, whatever getters, cycles or proxies the value has. */
export function summarize(root: unknown, { room, onError, conceal }: SummaryRules): unknown {
  let left = room;
  const ancestors: unknown[] = [];

  const spend = <T>(value: T): T => {
    left -= JSON.stringify(value)?.length ?? 0;
    return value;
  };

  const visit = (key: string, read: () => unknown): unknown => {
    left -= OVERHEAD + key.length;
    try {
      const value = read();
      return copy(conceal?.(key, value) ?? value, true);
    } catch {
      return spend('[unreadable]');
    }
  };

  const copy = (value: unknown, followsToJson: boolean): unknown => {
    if (typeof value === 'function') return undefined;
    if (typeof value === 'string' || typeof value === 'bigint' || typeof value === 'symbol')
      return spend(clip(String(value), Math.max(left, 40)));
    if (typeof value !== 'object' || value === null) return spend(value);
    if (isError(value)) return spend(onError(value, left));
    // A Buffer's toJSON would make a number of each byte.
    if (ArrayBuffer.isView(value) || types.isAnyArrayBuffer(value))
      return copy(inspect(value, { maxArrayLength: 16, breakLength: Infinity }), false);
    if (followsToJson && 'toJSON' in value && typeof value.toJSON === 'function') return copy(value.toJSON(), false);
    if (ancestors.includes(value)) return spend('[circular]');
    if (ancestors.length === DEEPEST) return spend(LEFT_OUT);
    ancestors.push(value);
    try {
      return Array.isArray(value) || types.isSet(value) || types.isMap(value) ? copyList(value) : copyFields(value);
    } finally {
      ancestors.pop();
    }
  };

  const copyList = (members: Iterable<unknown>): unknown[] => {
    const list: unknown[] = [];
    const outer = ancestors.at(-2);
    const isPair = Array.isArray(members) && members.length === 2 && (Array.isArray(outer) || types.isMap(outer));
    for (const member of members) {
      if (left <= 0) return [...list, LEFT_OUT];
      // A Map's entries and a list of headers are pairs of a name and a value.
      const name = list.length === 1 && isPair && typeof list[0] === 'string' ? list[0] : '';
      list.push(visit(name.length <= NAME_LENGTH ? name : '', () => member));
    }
    return list;
  };

  const copyFields = (object: object): object => {
    const fields: [string, unknown][] = [];
    for (const key of Object.keys(object)) {
      if (left <= 0) return Object.fromEntries([...fields, [LEFT_OUT, LEFT_OUT]]);
      fields.push([clip(key, 200), visit(key, () => Reflect.get(object, key))]);
    }
    return Object.fromEntries(fields);
  };

  return visit('', () => root);
}
