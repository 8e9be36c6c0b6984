import { end } from '../model/end.ts';
import { INTERRUPTED } from '../model/endings.ts';
import { isSameRun } from '../model/transitions.ts';
import type { Run, RunOwner } from './run.ts';

/**
 * Compares the claims that the store has under a lease with the runs in memory. It aborts a run whose claim is gone, as
 * after a cancel, and releases a claim that no run belongs to.
 */
export async function reconcile({ context, leaseId, runs, claimingCalls = new Set() }: RunOwner): Promise<void> {
  const { store, events } = context;
  // A run that begins after the store is asked may rightly be missing from the answer, so only these are judged.
  const underWay = runs.all.filter((run) => run.isRunning);
  const known = new Set(runs.all.map((run) => run.row.id));
  const claimed = new Set((await store.driver.claims(leaseId)).get(leaseId));
  for (const run of runs.all) known.add(run.row.id);

  // After a cancel and a quick retry, the claim on an id can belong to a newer run.
  const newest = new Map(runs.all.sort((a, b) => a.sequence - b.sequence).map((run) => [run.row.id, run]));
  const mayBeLost = (run: Run): boolean =>
    run.isRunning && (!claimed.has(run.row.id) || newest.get(run.row.id) !== run);
  const abortIfLost = async (run: Run): Promise<void> => {
    const row = await store.readOne(run.row.id);
    if (!isSameRun(row, run.row)) run.lose(row);
  };
  const releaseIfOrphaned = async (id: string): Promise<void> => {
    const row = await store.readOne(id);
    await Promise.allSettled(claimingCalls);
    if (row?.lease !== leaseId || runs.all.some((run) => run.row.id === id)) return;
    // If the row's run has only just ended, the token has changed and this write does not apply.
    const released = await store.update(row, (found) =>
      found === row ? end(row, INTERRUPTED, store.clock.now()) : undefined,
    );
    if (released) events.ended(released, INTERRUPTED);
  };

  await Promise.all([
    ...underWay.filter(mayBeLost).map(abortIfLost),
    // A run with undos keeps its claim when it is canceled, so only its row tells. Whether one in a thread has any is not known here.
    ...underWay
      .filter(
        ({ row, definition }) =>
          row.features?.undos !== undefined || (definition.threadFile && !definition.policy.batch),
      )
      .map((run) => run.isRunning && run.refresh()),
    ...[...claimed].filter((id) => !known.has(id)).map(releaseIfOrphaned),
  ]);
}
