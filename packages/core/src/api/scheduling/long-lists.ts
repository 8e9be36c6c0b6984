/** What lets a list of 250,000 operations be stored in a heap of 256 MB. */

import { defined } from '../../base/errors.ts';
import { checkDependencies } from '../../features/dependencies/index.ts';
import type { OperationRecord } from '../../model/record.ts';
import { NONE } from '../../model/row.ts';
import type { Draft } from '../../model/transitions.ts';
import type { StoreAccess } from '../../ports/store-access.ts';
import { checkSame } from './insert.ts';

/** A longer list becomes rows a part at a time, so that its rows are never all in memory. */
export const PART_SIZE = 10_000;

/** `maxPending` is checked for a whole list, and no other call may come between the items of an ordered one. */
export function isStoredInParts(drafts: readonly Draft[], hasMaxPending: boolean): boolean {
  return drafts.length > PART_SIZE && !hasMaxPending && !drafts.some(({ policy }) => policy.limit?.order);
}

/** Rejects if a dependency is missing or a chosen id belongs to other work, so that a later part refuses the earlier ones too. */
export async function checkWholeList(access: StoreAccess, drafts: readonly Draft[]): Promise<void> {
  await checkDependencies(access, drafts);
  const byId = new Map<string, Draft>();
  for (const draft of drafts)
    if (draft.id !== undefined) byId.set(draft.id, checkSame(byId.get(draft.id) ?? draft, draft));
  await access.mapRows([...byId.keys()], (row) => void (row && checkSame(row, defined(byId.get(row.id)))));
}

/** Gives a function that has records share their empty lists and their time of creation, which are a third of their size. */
export function compactor(): (record: OperationRecord) => OperationRecord {
  let createdAt: Date | undefined;
  return (record) => {
    if (createdAt?.getTime() !== record.createdAt.getTime()) createdAt = record.createdAt;
    for (const list of ['errors', 'logs', 'tags'] as const)
      if (record[list].length === 0) Object.assign(record, { [list]: NONE });
    return Object.assign(record, { createdAt });
  };
}
