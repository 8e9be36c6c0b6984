import { OperantError } from '../base/errors.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import { finding } from '../ports/finding.ts';
import type { Finding } from '../ports/store.ts';
import { deleteEntry, putEntry } from '../ports/writes.ts';

/** This entry exists from the first write of an import to its last. A run would take the operations that are still missing for deleted. */
const UNFINISHED = { kind: 'import', key: 'unfinished', at: 0, data: null };

export async function noteImport(store: StoreGateway, moment: 'begun' | 'ended'): Promise<void> {
  await store.commit([moment === 'begun' ? putEntry(UNFINISHED, 'any') : deleteEntry(UNFINISHED, 'any')]);
}

const PROBLEM = 'An import into this store has not ended, so operations may be missing.';
const FIX = 'Wait for it or, if it was stopped, run "operant import" again.';

export async function diagnoseImport(store: StoreGateway): Promise<Finding[]> {
  return (await store.entry(UNFINISHED.kind, UNFINISHED.key)) ? [finding('import', PROBLEM, FIX, 'problem')] : [];
}

export async function refuseDuringImport(store: StoreGateway): Promise<void> {
  if ((await diagnoseImport(store)).length > 0) throw new OperantError('WRONG_STATE', `${PROBLEM} ${FIX}`);
}
