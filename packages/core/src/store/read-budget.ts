/**
 * How reads are bounded in bytes. A store learns how large its records are before it fetches them, and ends every read
 * where `fitting` says. A caller that needs more goes on from there, and lets go of each part before it takes the next.
 */
import type { Row } from '../state/row.ts';

export const READ_BYTES = 8_000_000;
const IDS_AT_ONCE = 4000;

/** The first items, up to and including the one that fills the budget. */
export function fitting<T>(items: readonly T[], bytesOf: (item: T, index: number) => number): T[] {
  let count = 0;
  for (let bytes = 0; bytes < READ_BYTES && count < items.length; count++) bytes += bytesOf(items[count] as T, count);
  return count === items.length ? (items as T[]) : items.slice(0, count);
}

/** `fitting` for several lists that take turns, so that no list's large items crowd out another's. */
export function fittingInTurns<T>(lists: readonly (readonly T[])[], bytesOf: (item: T) => number): T[][] {
  if (lists.length === 1) return [fitting(lists[0] as readonly T[], bytesOf)];
  let [bytes, turn] = [0, 0];
  const counts = lists.map(() => 0);
  for (const longest = Math.max(...lists.map(({ length }) => length)); turn < longest; turn++) {
    for (let index = 0; index < lists.length && bytes < READ_BYTES; index++) {
      const item = lists[index]?.[turn];
      if (item === undefined) continue;
      bytes += bytesOf(item);
      counts[index] = turn + 1;
    }
  }
  return lists.map((list, index) => list.slice(0, counts[index]));
}

/** About how many bytes of a row its user decides. */
export function sizeOf({ payload, result, progress, errors, logs }: Row): number {
  const values = payload.length + (result?.length ?? 0) + (progress?.length ?? 0);
  if (errors.length + logs.length === 0) return values;
  const ofErrors = errors.reduce((sum, { message, stack = '' }) => sum + message.length + stack.length, 0);
  return logs.reduce((sum, { message, fields }) => sum + message.length + (fields ? 500 : 0), values + ofErrors);
}

/** A read that may end early, as `Store.read` does. */
export type ReadSome = (ids: readonly string[]) => Promise<(Row | undefined)[]>;

export interface Part {
  readonly rows: (Row | undefined)[];
  /** The index of the first row's id. */
  readonly offset: number;
}

export async function* readInParts(read: ReadSome, ids: readonly string[]): AsyncGenerator<Part> {
  for (let offset = 0; offset < ids.length; ) {
    const rows = await read(ids.slice(offset, offset + IDS_AT_ONCE));
    yield { rows, offset };
    offset += rows.length;
  }
}

/** Keeps of each row only what `pick` makes of it. */
export async function project<T>(
  parts: AsyncIterable<Part>,
  pick: (row: Row | undefined, index: number) => T,
): Promise<T[]> {
  const picked: T[] = [];
  for await (const { rows } of parts) for (const row of rows) picked.push(pick(row, picked.length));
  return picked;
}
