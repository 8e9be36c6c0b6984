import { IN_LINE } from '../state/ties.ts';
import type { EntryWrite, RowWrite } from '../store/contract.ts';
import { leaveChore } from '../ties/chores.ts';

/** Whether a write gives up a place, or takes away an operation that its line was waiting for. */
export function makesRoom({ before, after }: RowWrite): boolean {
  const turn = before?.turn;
  return !!turn && turn !== after?.turn && (turn !== IN_LINE || before?.state !== 'waiting');
}

/** An operation can be taken out of its turn by a process that sends no jobs. The limiter's own moves, and runs' endings, leave no chore. */
export function limitConsequences(write: RowWrite): EntryWrite[] {
  const { before, after } = write;
  const isOwn =
    after?.state === 'queued' ||
    after?.state === 'waiting' ||
    (before?.state === 'running' && after?.state !== 'canceled');
  return !isOwn && makesRoom(write) ? [leaveChore({ task: 'review', line: before?.ties?.line as string })] : [];
}
