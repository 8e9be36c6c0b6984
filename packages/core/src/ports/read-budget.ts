/**
 * How reads are bounded in bytes. A store learns how large its records are before it fetches them, and ends every read
 * where `fitting` says. A caller that needs more goes on from there, and lets go of each part before it takes the next.
 */

import { allOf, type Eventual } from '../base/async/eventual.ts';
import type { Row } from '../model/row.ts';
import type { Detail, Writer } from './store.ts';

export const READ_BYTES = 8_000_000;
const IDS_AT_ONCE = 4000;

/** The first items, up to and including the one that fills the budget. */
export function fitting<T>(items: readonly T[], bytesOf: (item: T, index: number) => number): T[] {
  let count = 0;
  for (let bytes = 0; bytes < READ_BYTES && count < items.length; count++) bytes += bytesOf(items[count] as T, count);
  return count === items.length ? (items as T[]) : items.slice(0, count);
}

/** Estimates the bytes in those parts of a row whose size depends on the user's data. */
export function sizeOf({ payload, result, progress, errors, logs }: Row): number {
  const values = payload.length + (result?.length ?? 0) + (progress?.length ?? 0);
  if (errors.length + logs.length === 0) return values;
  const ofErrors = errors.reduce((sum, { message, stack = '' }) => sum + message.length + stack.length, 0);
  return logs.reduce((sum, { message, fields }) => sum + message.length + (fields ? 500 : 0), values + ofErrors);
}

/** A store, or a way to it. Its reads may end early. */
export type RowSource = Pick<Writer, 'read'>;

/** Makes something of one row, which is undefined if it is gone. `index` is that of its id. */
export type RowMapper<T> = (row: Row | undefined, index: number) => Eventual<T>;

/**
 * Reads any number of rows, and keeps of each only what `map` makes of it. The promises that `map` gives for one read
 * are awaited together, and before the next read, so no more than one read's rows are in memory.
 */
export async function mapRows<T>(
  source: RowSource,
  ids: readonly string[],
  map: RowMapper<T>,
  detail?: Detail,
): Promise<T[]> {
  const results: T[] = [];
  while (results.length < ids.length) {
    const offset = results.length;
    const rows = await source.read(ids.slice(offset, offset + IDS_AT_ONCE), detail);
    for (const result of await allOf(rows.map((row, index) => map(row, offset + index)))) results.push(result);
  }
  return results;
}
