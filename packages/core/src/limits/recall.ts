import { defined } from '../base/errors.ts';
import type { Events } from '../commit/events.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import { ifLocked } from '../commit/locks.ts';
import type { Row } from '../model/row.ts';
import { groupLaneOf } from '../model/row.ts';
import { awaitPermit, isQueuedIn } from '../model/transitions.ts';
import type { GroupState } from './group-state.ts';
import { GROUP } from './group-state.ts';
import type { Permit } from './permits.ts';
import { splitIds } from './permits.ts';

/**
 * For a pause that is stored: returns the queued operations of the group of `cause` to their lane. Each is written by itself, since slots
 * are claiming them meanwhile, and one commit for all would keep losing. A slot that loses a claim stops.
 */
export async function recallQueued(store: StoreGateway, cause: Row, events: Events): Promise<void> {
  const entry = await store.entry<GroupState>(GROUP, defined(groupLaneOf(cause)));
  const recall = async ({ job, queued }: Permit): Promise<unknown> => {
    const putBack = async (row: Row | undefined): Promise<void> => {
      if (!row || row.id === cause.id) return;
      const waiting = await store.noWait
        .update(row, (found) => (isQueuedIn(found, job) ? awaitPermit(found, 'permit') : undefined))
        .catch(ifLocked(() => undefined));
      if (waiting) events.emit('waiting', waiting);
    };
    return store.mapRows(splitIds(queued), putBack, store.detailToRun());
  };
  await Promise.all(entry?.data.permits.map(recall) ?? []);
}
