import { sumBy } from 'es-toolkit';
import { decode } from '../../../base/values/codec.ts';
import type { SliceOptions } from '../../../commit/slices.ts';
import { parseSlice } from '../../../commit/slices.ts';
import { lengthOfValue, withValues } from '../../../commit/value-list.ts';
import type { Row } from '../../../model/row.ts';
import type { StoreAccess } from '../../../ports/store-access.ts';
import { readHistory } from '../journal/history.ts';

export interface Step {
  readonly name: string;
  readonly result: unknown;
}

/** Those that are done and not undone, in the order in which they were done. */
export async function stepsOf(access: StoreAccess, row: Row, options: SliceOptions): Promise<Step[]> {
  const { offset, limit, countBytes } = parseSlice('steps()', options);
  const wanted = (await readHistory(access, row)).doneSteps.slice(offset, offset + limit);
  countBytes(sumBy(wanted, lengthOfValue));
  const steps: Step[] = [];
  for await (const [{ name }, result] of withValues(access, wanted)) steps.push({ name, result: decode(result) });
  return steps;
}
