import type { Row } from '../state/row.ts';
import type { Access } from '../store/access.ts';
import type { EntryWrite, RowWrite } from '../store/contract.ts';
import { walk } from '../store/lists.ts';
import { READ_BYTES } from '../store/read-budget.ts';
import { parseSlice, type SliceOptions } from '../store/slices.ts';
import { leaveChore } from '../ties/chores.ts';
import { decode } from '../values/codec.ts';

export interface Step {
  readonly name: string;
  readonly result: unknown;
}

/** In the order in which they were done. */
export async function stepsOf(access: Access, row: Row, options: SliceOptions): Promise<Step[]> {
  const { offset, limit, take } = parseSlice('steps()', options);
  const steps: Step[] = [];
  for await (const run of walk(access, row.ties?.steps, offset)) {
    for (const [name, result] of run.slice(0, limit - steps.length)) {
      take(result.length);
      steps.push({ name, result: decode(result) });
    }
    if (steps.length === limit) break;
  }
  return steps;
}

/** For each step that is done, by name: its stored result or, once those fill a read's budget, its offset. */
export async function indexSteps(access: Access, row: Row): Promise<Map<string, string | number>> {
  const index = new Map<string, string | number>();
  let [offset, bytes] = [0, 0];
  for await (const run of walk(access, row.ties?.steps)) {
    for (const [name, result] of run) {
      bytes += result.length;
      index.set(name, bytes > READ_BYTES ? offset : result);
      offset++;
    }
  }
  return index;
}

export function stepConsequences({ before, after }: RowWrite): EntryWrite[] {
  const steps = before?.ties?.steps;
  return steps && !after?.ties?.steps ? [leaveChore({ task: 'drop steps', steps })] : [];
}
