import { defined } from '../../base/errors.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { cancel } from '../../model/end.ts';
import { hasEnded, type Row, referenceTo } from '../../model/row.ts';
import { withFeatureState } from '../../model/transitions.ts';
import { updateRow } from '../../ports/writes.ts';
import { awaiting, dependencyStateOf, linkTask } from '../dependencies/index.ts';
import { keyStateOf, readKey, unfinished } from './holders.ts';
import { decideOnKey, type KeyedDraft } from './insert-keyed.ts';

/**
 * Writes `next`, an operation that was stored without its key and now has it. It goes as a call with that key would have, but
 * where the call would have stored nothing, it is canceled and names the holder. Resolves to the row written, or to undefined after a lost race.
 */
export async function takeKeyLate(
  store: StoreGateway,
  stored: Row,
  next: Row,
  request: KeyedDraft['keyRequest'],
  kept: readonly string[],
): Promise<Row | undefined> {
  if (!request) return (await store.commit([updateRow(stored, next)])) ? next : undefined;
  const holders = await readKey(store, request.names, request.key);
  const isOutdated = unfinished(holders.rows).some(
    (holder) => (keyStateOf(holder).lastCallAt ?? holder.createdAt) > next.createdAt,
  );
  const replaces = request.replaces && !next.features?.after && !isOutdated;
  const decision = decideOnKey(next, holders.rows, replaces, undefined, kept);
  const { next: doer, replaced } =
    decision.next.id !== next.id && mustRunItself(next) && !hasEnded(decision.next.state)
      ? { next: awaiting(next, [referenceTo(decision.next)], 'run').row, replaced: undefined }
      : decision;
  if (doer.id === next.id) {
    const link = doer.features?.after === next.features?.after ? [] : [linkTask([doer], 0)];
    const writes = [updateRow(stored, doer), ...link, ...holders.giveTo([...unfinished(holders.rows), doer])];
    return (await store.commit(writes)) ? doer : undefined;
  }
  const reason = `Its key was held, so ${doer.id} does the work.`;
  const noted = withFeatureState(next, { key: undefined, duplicateOf: doer.id });
  const duplicate = defined(cancel(noted, store.clock.now(), reason));
  const writes = [updateRow(stored, duplicate), ...(replaced ? [updateRow(replaced, doer)] : [])];
  return (await store.commit(writes)) ? duplicate : undefined;
}

/** Others already await it or have sent it messages, so it becomes the holder's successor. */
function mustRunItself(row: Row): boolean {
  const { dependants, inbox, after } = dependencyStateOf(row);
  return !!(dependants ?? inbox) && !after && !keyStateOf(row).uniqueFor;
}
