import { OperantError } from '../errors.ts';
import { type OperationRecord, toRecord } from '../state/record.ts';
import type { Row } from '../state/row.ts';
import type { Access } from '../store/access.ts';
import { walk } from '../store/lists.ts';

/** In the order of `after`, without those that are gone. */
export async function dependenciesOf(access: Access, { ties }: Row, limit = Infinity): Promise<OperationRecord[]> {
  const records: OperationRecord[] = [];
  for await (const references of walk(access, ties?.after)) {
    for await (const { rows } of access.follow(references)) {
      for (const row of rows) if (row && records.length < limit) records.push(toRecord(row));
      if (records.length === limit) return records;
    }
  }
  return records;
}

/** For `run()`. One that counts on all of them having finished must not sum up a part in silence. */
export async function dependenciesForRun(access: Access, row: Row): Promise<OperationRecord[]> {
  const records = await dependenciesOf(access, row);
  const missing = (row.ties?.after?.length ?? 0) - records.length;
  if (missing === 0 || row.ties?.afterFailure) return records;
  throw new OperantError(
    'NOT_FOUND',
    `${missing} of its dependencies were deleted, so their records cannot be read. Dispatch them and this operation again.`,
  );
}
