import { OperantError } from '../errors.ts';
import { type OperationRecord, toRecord } from '../state/record.ts';
import type { Row } from '../state/row.ts';
import type { Access } from '../store/access.ts';
import { walk } from '../store/lists.ts';
import { sizeOf } from '../store/read-budget.ts';
import { parseSlice, type SliceOptions } from '../store/slices.ts';

/** In the order of `after`, with undefined for those that are gone. */
async function readSlice(
  access: Access,
  { ties }: Row,
  options: SliceOptions,
): Promise<(OperationRecord | undefined)[]> {
  const { offset, limit, take } = parseSlice('dependencies()', options);
  const records: (OperationRecord | undefined)[] = [];
  for await (const references of walk(access, ties?.after, offset)) {
    for await (const { rows } of access.follow(references.slice(0, limit - records.length))) {
      take(rows.reduce((bytes, row) => bytes + (row ? sizeOf(row) : 0), 0));
      records.push(...rows.map((row) => row && toRecord(row)));
    }
    if (records.length === limit) break;
  }
  return records;
}

/** Without those that are gone. */
export async function dependenciesOf(access: Access, row: Row, options: SliceOptions): Promise<OperationRecord[]> {
  return (await readSlice(access, row, options)).filter((record) => record !== undefined);
}

/** For `run()`. One that counts on all of them having finished must not sum up a part in silence. */
export async function dependenciesForRun(access: Access, row: Row, options: SliceOptions): Promise<OperationRecord[]> {
  const records = await dependenciesOf(access, row, options);
  const { offset = 0, limit = Infinity } = options;
  const missing = Math.min((row.ties?.after?.length ?? 0) - offset, limit) - records.length;
  if (missing <= 0 || row.ties?.afterFailure) return records;
  throw new OperantError(
    'NOT_FOUND',
    `${missing} of its dependencies were deleted, so their records cannot be read. Dispatch them and this operation again.`,
  );
}
