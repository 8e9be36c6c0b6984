import { type OperationRecord, toRecord } from '../state/record.ts';
import type { Row } from '../state/row.ts';
import type { Access } from '../store/access.ts';
import { walk } from '../store/lists.ts';

/** In the order of `after`, without those that are gone. */
export async function dependenciesOf(access: Access, { ties }: Row, limit = Infinity): Promise<OperationRecord[]> {
  const records: OperationRecord[] = [];
  for await (const references of walk(access, ties?.after)) {
    for (const row of await access.follow(references)) if (row && records.length < limit) records.push(toRecord(row));
    if (records.length === limit) break;
  }
  return records;
}
