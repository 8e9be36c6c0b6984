import { decode } from '../../base/values/codec.ts';
import { readList } from '../../commit/paged-list.ts';
import { parseSlice, type SliceOptions } from '../../commit/slices.ts';
import type { Row } from '../../model/row.ts';
import { READ_BYTES } from '../../ports/read-budget.ts';
import type { StoreAccess } from '../../ports/store-access.ts';

export interface Step {
  readonly name: string;
  readonly result: unknown;
}

/** In the order in which they were done. */
export async function stepsOf(access: StoreAccess, row: Row, options: SliceOptions): Promise<Step[]> {
  const { offset, limit, countBytes } = parseSlice('steps()', options);
  const steps: Step[] = [];
  for await (const page of readList(access, row.features?.steps, offset)) {
    for (const [name, result] of page.slice(0, limit - steps.length)) {
      countBytes(result.length);
      steps.push({ name, result: decode(result) });
    }
    if (steps.length === limit) break;
  }
  return steps;
}

/** For each step that is done, by name: its stored result or, once those fill a read's budget, its offset. */
export async function indexSteps(access: StoreAccess, row: Row): Promise<Map<string, string | number>> {
  const index = new Map<string, string | number>();
  let [offset, bytes] = [0, 0];
  for await (const page of readList(access, row.features?.steps)) {
    for (const [name, result] of page) {
      bytes += result.length;
      index.set(name, bytes > READ_BYTES ? offset : result);
      offset++;
    }
  }
  return index;
}
