import { hasEnded, type Row, referenceTo } from '../state/row.ts';
import { awaitsOthers } from '../state/ties.ts';
import type { EntryWrite, RowWrite } from '../store/contract.ts';
import { leaveChore } from '../ties/chores.ts';

/** A producer links its own dependants, and removes this chore. If it dies first, the Operator does. */
export function linkChore(rows: readonly Row[], at: number): EntryWrite {
  return leaveChore({ task: 'link', ids: rows.map(({ id }) => id) }, at);
}

export function dependencyConsequences({ before, after }: RowWrite): EntryWrite[] {
  if (!before) return [];
  const hadEnded = hasEnded(before.state);
  if (after && !hasEnded(after.state)) return hadEnded && awaitsOthers(after.ties) ? [linkChore([after], 0)] : [];
  if (after && hadEnded) return [];

  const { dependants, after: dependencies, spares, watched } = before.ties ?? {};
  const hasNews = !hadEnded && ((dependants && (watched || after?.state !== 'finished')) || spares);
  const leavesTraces = !after && (dependants?.pages || dependencies?.pages || spares);
  if (!hasNews && !leavesTraces) return [];
  const chore = {
    task: 'notify',
    of: referenceTo(before),
    outcome: after?.state ?? 'deleted',
    dependants,
    after: dependencies,
    spares,
  } as const;
  // A pass takes the chores that were there when it began. One for an operation that never ran joins it, so a failure goes down a chain at once.
  return [leaveChore(chore, before.state === 'running' ? (after?.finishedAt ?? 0) : 0)];
}
