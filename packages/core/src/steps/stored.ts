import type { Row } from '../state/row.ts';
import type { Access } from '../store/access.ts';
import type { EntryWrite, RowWrite } from '../store/contract.ts';
import { itemsOf } from '../store/lists.ts';
import { leaveChore } from '../ties/chores.ts';
import { decode } from '../values/codec.ts';

export interface Step {
  readonly name: string;
  readonly result: unknown;
}

/** In the order in which they were done. */
export async function stepsOf(access: Access, row: Row): Promise<Step[]> {
  return (await itemsOf(access, row.ties?.steps)).map(([name, result]) => ({ name, result: decode(result) }));
}

export function stepConsequences({ before, after }: RowWrite): EntryWrite[] {
  const steps = before?.ties?.steps;
  return steps && !after?.ties?.steps ? [leaveChore({ task: 'drop steps', steps })] : [];
}
