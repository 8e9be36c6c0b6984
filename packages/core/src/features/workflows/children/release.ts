import { hasCode } from '../../../base/errors.ts';
import type { StoreGateway } from '../../../commit/gateway.ts';
import { dropItems, readItems } from '../../../commit/value-list.ts';
import { END_STATES } from '../../../model/policy.ts';
import { referenceTo } from '../../../model/row.ts';
import { releaseRetained } from '../../dependencies/index.ts';
import type { EventDetails } from '../journal/events.ts';
import { isKind } from '../journal/events.ts';
import { visitChildren } from './descendants.ts';
import { referencesIn } from './stored-lists.ts';
import type { ReleaseTask } from './tasks.ts';

/** Lets pruning have the children that were kept for a parent's sake, and drops a journal that the parent no longer has. */
export async function releaseChildren(
  store: StoreGateway,
  { journal, isDeleted, mustRelease, ...parent }: ReleaseTask,
): Promise<void> {
  if (mustRelease) {
    const parts = (await readItems<EventDetails>(store, journal)).filter((event) => isKind(event, 'children'));
    // The journal is gone, in part or whole, if the task has been done before or the parent was deleted meanwhile.
    const references = await referencesIn(store, parts).catch((error: unknown) => {
      if (hasCode(error, 'NOT_FOUND')) return [];
      throw error;
    });
    // The journal has the operations that were awaited by a key or an id. The index has children that the journal lacks.
    const all = new Set(references);
    await visitChildren(store, parent, END_STATES, (child) => !all.add(referenceTo(child)));
    await releaseRetained(store, { length: all.size, tail: [...all] });
  }
  if (isDeleted) await store.commitAll(dropItems(journal));
}
