import { OperantError } from '../base/errors.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import { deleteEntry, putEntry } from '../ports/writes.ts';

/** This entry exists from the first write of an import to its last. A run would take the operations that are still missing for deleted. */
const UNFINISHED = { kind: 'import', key: 'unfinished', at: 0, data: null };

export async function noteImport(store: StoreGateway, moment: 'begun' | 'ended'): Promise<void> {
  await store.commit([moment === 'begun' ? putEntry(UNFINISHED, 'any') : deleteEntry(UNFINISHED, 'any')]);
}

export async function refuseDuringImport(store: StoreGateway): Promise<void> {
  if (!(await store.entry(UNFINISHED.kind, UNFINISHED.key))) return;
  const message =
    'An import into this store has not ended, so operations may be missing. Wait for it or, if it was stopped, run "operant import" again.';
  throw new OperantError('WRONG_STATE', message);
}
