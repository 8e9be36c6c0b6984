/** How writes and reads are gathered into round trips. */

import { Batcher } from '../base/async/batcher.ts';
import { sizeOf } from '../ports/read-budget.ts';
import type { Transaction, Write } from '../ports/store.ts';
import { recordName } from '../ports/writes.ts';

/** One round trip carries about this many writes, which keeps each call to the server short. */
export const BATCH_WRITES = 1000;
const BATCH_CHARACTERS = 2_000_000;

/** The share of a batch that one write fills. */
export function weighWrite({ kind, before, after }: Write): number {
  if (kind !== undefined || !after) return 1 / BATCH_WRITES;
  const text = sizeOf(after) - (before?.payload === after.payload ? after.payload.length : 0);
  // A row with feature state counts twice, because it is likely to be in further indexes.
  return Math.max((after.features ? 2 : 1) / BATCH_WRITES, text / BATCH_CHARACTERS);
}

export function weighTransaction(transaction: Transaction): number {
  let weight = 0;
  for (const write of transaction) weight += weighWrite(write);
  return weight;
}

/** Admits transactions to a batch for as long as no two write the same record. */
export function distinctRecords(): (transaction: Transaction) => boolean {
  const taken = new Set<string>();
  return (transaction) => {
    if (transaction.every(hasFreshId)) return true;
    for (const write of transaction) if (taken.has(recordName(write))) return false;
    for (const write of transaction) taken.add(recordName(write));
    return true;
  };
}

/** Whether a write inserts a row under a generated id, which no other write can know yet. */
function hasFreshId({ kind, before, after }: Write): boolean {
  return kind === undefined && !before && after?.id === after?.position;
}

/** Joins lists of ids into one read. A list that a read did not reach, because of its budget, goes with the next read. */
export function sharedReads<T>(
  read: (ids: string[]) => Promise<T[]>,
  isEager: boolean | undefined,
): (ids: readonly string[]) => Promise<T[]> {
  const batcher: Batcher<readonly string[], T[]> = new Batcher({
    isEager,
    deliver: (call, found) =>
      found.length === 0 && call.input.length > 0 ? batcher.enqueue(call) : call.resolve(found),
    send: async (lists) => {
      const found = await read(([] as string[]).concat(...lists));
      let end = 0;
      return lists.map(({ length }) => {
        end += length;
        return found.slice(end - length, end);
      });
    },
    weigh: (ids) => Math.max(ids.length, 1) / BATCH_WRITES,
  });
  return (ids) => batcher.add(ids);
}
