import { isNotNil } from 'es-toolkit';
import { OperantError } from '../../base/errors.ts';
import { readList } from '../../commit/paged-list.ts';
import { withRetries } from '../../commit/retries.ts';
import { parseSlice, type SliceOptions } from '../../commit/slices.ts';
import type { RunHandle } from '../../execution/run-handle.ts';
import { type OperationRecord, toRecord } from '../../model/record.ts';
import type { Row } from '../../model/row.ts';
import { sizeOf } from '../../ports/read-budget.ts';
import type { StoreAccess } from '../../ports/store-access.ts';
import { dependencyStateOf } from './state.ts';

/** The records of an operation's dependencies, in the order of its `after`, without those that are gone. */
export async function dependenciesOf(access: StoreAccess, row: Row, options: SliceOptions): Promise<OperationRecord[]> {
  const { offset, limit, countBytes } = parseSlice('dependencies()', options);
  const records: (OperationRecord | undefined)[] = [];
  const recordOf = (dependency: Row | undefined): OperationRecord | undefined => {
    if (dependency) countBytes(sizeOf(dependency));
    return dependency && toRecord(dependency);
  };
  for await (const references of readList(access, row.features?.after, offset)) {
    records.push(...(await access.mapReferenced(references.slice(0, limit - records.length), recordOf)));
    if (records.length === limit) break;
  }
  return records.filter(isNotNil);
}

/** `this.dependencies()`. It throws if some are gone, so that a run does not sum up only a part of them in silence. */
export async function dependenciesForRun(run: RunHandle, options: SliceOptions): Promise<OperationRecord[]> {
  const records = await withRetries(run.retries, () => dependenciesOf(run.store, run.row, options));
  const { after, afterFailure } = dependencyStateOf(run.row);
  const missing = Math.min((after?.length ?? 0) - (options.offset ?? 0), options.limit ?? Infinity) - records.length;
  if (missing <= 0 || afterFailure) return records;
  const message = `${missing} of its dependencies were deleted, so their records cannot be read. Dispatch them and this operation again.`;
  throw new OperantError('NOT_FOUND', message);
}
