/**
 * An operation's errors and log lines are entries of their own, so adding one rewrites no other. Each list is a ring:
 * an item takes the key of the one that is no longer to be kept. An entry's time is the item's number in its list.
 */

import { range, sumBy } from 'es-toolkit';
import { chunkByWeight } from '../base/async/chunk-by-weight.ts';
import { defined } from '../base/errors.ts';
import { LIMITS } from '../base/limits.ts';
import { revise } from '../model/next-row.ts';
import type { Row, StoredError, StoredLog } from '../model/row.ts';
import { fitting, READ_BYTES, sizeOf } from '../ports/read-budget.ts';
import type { StorageWriter } from '../ports/storage.ts';
import type { Entry, EntryWrite, Packed, RowWrite } from '../ports/store.ts';
import { deleteEntry, putEntry } from '../ports/writes.ts';

const LISTS = [
  { kind: 'error', items: 'errors', count: 'errorCount', kept: LIMITS.errorsKept },
  { kind: 'log', items: 'logs', count: 'logCount', kept: LIMITS.logsKept },
] as const;

type List = (typeof LISTS)[number];

/** This many errors of the largest size are about the budget of a read. */
const ENTRIES_AT_ONCE = 250;

export function hasHistory(row: Row | undefined): boolean {
  return row !== undefined && row.errorCount + row.logCount > 0;
}

/** The writes that store what a write adds to a row's history, or that delete the history with the row. */
export function historyWrites({ before, after }: RowWrite): EntryWrite[] {
  return LISTS.flatMap((list) => {
    const { kind, items, count } = list;
    if (!after) return keysOf(defined(before), list).map((key) => deleteEntry({ kind, key }, 'any'));
    const added = Math.min(after[count] - (before?.[count] ?? 0), after[items].length);
    return after[items].slice(after[items].length - added).map((data, index) => {
      const at = after[count] - added + index;
      return putEntry({ kind, key: keyOf(after, list, at), at, data }, 'any');
    });
  });
}

/** Fills in the histories of the first rows, up to the budget of a read. A row that was deleted meanwhile becomes null. */
export async function loadHistories(storage: StorageWriter, rows: (Packed | null)[]): Promise<(Packed | null)[]> {
  const withHistory = rows.flatMap((row, index) =>
    row && typeof row !== 'string' && hasHistory(row) ? { row, index } : [],
  );
  const weigh = ({ row }: { row: Row }): number => sumBy(LISTS, (list) => lengthOf(row, list)) / ENTRIES_AT_ONCE;
  let bytes = 0;
  for (const some of chunkByWeight(withHistory, weigh)) {
    if (bytes >= READ_BYTES) return rows.slice(0, defined(some[0]).index);
    const read = (list: List): Promise<(Entry | undefined)[]> =>
      storage.entries(
        list.kind,
        some.flatMap(({ row }) => keysOf(row, list)),
      );
    const [errors, logs] = await Promise.all([read(LISTS[0]), read(LISTS[1])]);
    for (const { row, index } of some) {
      const [ownErrors, ownLogs] = [
        itemsOf<StoredError>(row, LISTS[0], errors),
        itemsOf<StoredLog>(row, LISTS[1], logs),
      ];
      const whole = ownErrors && ownLogs ? revise(row, { errors: ownErrors, logs: ownLogs }) : null;
      bytes += whole ? sizeOf(whole) : 0;
      rows[index] = whole;
    }
  }
  return rows;
}

/** Gives the first rows their last errors: as many as fit the budget of a read, were those of the largest size. */
export async function loadLastErrors(storage: StorageWriter, all: (Row | undefined)[]): Promise<(Row | undefined)[]> {
  const rows = fitting(all, (row) => (row?.errorCount ? 2 * LIMITS.textLength : 0));
  const [list] = LISTS;
  const keys = rows.flatMap((row) => (row?.errorCount ? keyOf(row, list, row.errorCount - 1) : []));
  const found = keys.length > 0 ? (await storage.entries(list.kind, keys)).reverse() : [];
  return rows.map((row) => {
    const error = row?.errorCount ? (found.pop()?.data as StoredError | undefined) : undefined;
    return row && error ? revise(row, { errors: [error] }) : row;
  });
}

/** Takes a row's entries from the front of `found`. It leaves out any that a later write has replaced meanwhile. */
function itemsOf<Item>(row: Row, list: List, found: (Entry | undefined)[]): Item[] | undefined {
  const entries = found.splice(0, lengthOf(row, list));
  if (entries.includes(undefined)) return undefined;
  return entries.flatMap((entry) => (entry && entry.at < row[list.count] ? (entry.data as Item) : []));
}

function lengthOf(row: Row, { count, kept }: List): number {
  return Math.min(row[count], kept);
}

/** Oldest first. */
function keysOf(row: Row, list: List): string[] {
  return range(row[list.count] - lengthOf(row, list), row[list.count]).map((number) => keyOf(row, list, number));
}

function keyOf({ position }: Row, { kept }: List, number: number): string {
  return `${position}/${number % kept}`;
}
