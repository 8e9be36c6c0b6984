import { ifLocked } from '../commit/locks.ts';
import type { Decide } from '../commit/row-update.ts';
import type { CommitContext } from '../execution/context.ts';
import { pagesOf } from '../jobs/row-pages.ts';
import { resume } from '../model/moves.ts';
import { waitOf } from '../model/row.ts';

/** A worker that has just started may have the code that diverged operations wait for, so it has those of its classes replayed now. */
export async function recheckDiverged({ store, registry }: CommitContext, signal: AbortSignal): Promise<void> {
  const recheck: Decide = (row) =>
    waitOf(row) && row.features?.diverged && registry.classFor(row.policy) ? resume(row, store.clock.now()) : undefined;
  const startedAt = store.clock.now();
  for await (const { items } of pagesOf(store.driver, { states: ['waiting'], diverged: true })) {
    if (signal.aborted) return;
    // The scan meets an operation again if it has diverged anew.
    const earlier = items.filter(({ row }) => (waitOf(row)?.since ?? Infinity) <= startedAt);
    await Promise.all(earlier.map(({ row }) => store.noWait.update(row, recheck).catch(ifLocked(() => undefined))));
  }
}
