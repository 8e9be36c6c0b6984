import { hasEnded, type Row } from '../state/row.ts';
import type { EntryWrite, RowWrite } from '../store/contract.ts';
import { deleteEntry, putEntry } from '../store/writes.ts';

/** An operation that can still expire has an alarm of this kind, so that it is canceled wherever it waits. */
const DEADLINE = 'deadline';

export function deadlineOf(row: Row | undefined): number | undefined {
  return row && !hasEnded(row.state) ? row.ties?.deadline : undefined;
}

export function deadlineConsequences({ key, before, after }: RowWrite): EntryWrite[] {
  const deadline = deadlineOf(after);
  if (deadline === deadlineOf(before)) return [];
  return [
    deadline === undefined
      ? deleteEntry({ kind: DEADLINE, key }, 'any')
      : putEntry({ kind: DEADLINE, key, at: deadline + 1, data: null }, 'any'),
  ];
}
