import { getHeapStatistics } from 'node:v8';
import { OperantError } from '../base/errors.ts';
import { checkInteger, checkKeys } from '../base/input/checks.ts';

/** A part of a list that an operation holds. Default: all of it. */
export interface SliceOptions {
  offset?: number;
  limit?: number;
}

export interface Slice {
  readonly offset: number;
  readonly limit: number;
  /** Counts what has been read, and throws above a fifth of the heap. Giving the caller less than it asked for would mislead it. */
  countBytes(bytes: number): void;
}

/** `method` names the call, for errors. */
export function parseSlice(method: string, options: SliceOptions): Slice {
  checkKeys(method, options, ['offset', 'limit']);
  const most = getHeapStatistics().heap_size_limit / 5;
  let taken = 0;
  return {
    offset: checkInteger('offset', options.offset ?? 0, 0, Infinity),
    limit: options.limit === undefined ? Infinity : checkInteger('limit', options.limit, 1, Infinity),
    countBytes(bytes: number): void {
      taken += bytes;
      if (taken <= most) return;
      const message = `${method} would read more than ${Math.round(most / 1e6)} MB, a fifth of this process's heap. Read a part at a time, with { offset, limit }.`;
      throw new OperantError('LIMIT_EXCEEDED', message);
    },
  };
}
