import { IN_LINE } from '../state/ties.ts';
import type { RowWrite } from '../store/contract.ts';

/** Whether a write gives up a place, or takes away an operation that its line was waiting for. */
export function makesRoom({ before, after }: RowWrite): boolean {
  const turn = before?.ties?.turn;
  return turn !== undefined && turn !== after?.ties?.turn && (turn !== IN_LINE || before?.state !== 'waiting');
}
