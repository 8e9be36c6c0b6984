import { end, isSameRun } from '../state/transitions.ts';
import type { Roster } from './roster.ts';
import type { Claimant, Run } from './run.ts';

/** Compares a process's claims in the store with its memory. Aborts lost runs, and releases forgotten claims. */
export async function reconcile({ client, leaseId, runtime }: Claimant, runs: Roster<Run>): Promise<void> {
  // Only a run that was under way before the store was asked can be missing from its answer for a reason.
  const underWay = runs.all.filter((run) => run.phase === 'running');
  const known = new Set(runs.all.map((run) => run.row.id));
  const claimed = new Set((await client.store.claims(leaseId)).get(leaseId));

  const isRemembered = (id: string): boolean => runs.all.some((run) => run.row.id === id);
  // After a cancel and a quick retry, the claim on that id can be a newer run's.
  const newest = new Map(runs.all.sort((a, b) => a.openedAs - b.openedAs).map((run) => [run.row.id, run]));
  const isSuperseded = (run: Run): boolean => newest.get(run.row.id) !== run;
  const abortIfLost = async (run: Run): Promise<void> => {
    const row = await client.readOne(run.row.id);
    if (!isSameRun(row, run.row)) run.lose(row);
  };
  const releaseIfForgotten = async (id: string): Promise<void> => {
    const row = await client.readOne(id);
    if (row?.lease !== leaseId || isRemembered(id)) return;
    // If its run has only just ended, the token has changed and this does not apply.
    const ending = { kind: 'interrupted' } as const;
    const released = await client.amend(row, (now) => (now === row ? end(row, ending, client.clock.now()) : undefined));
    if (released) runtime.events.ended(released, ending);
  };

  for (const run of runs.all) known.add(run.row.id);
  await Promise.all([
    ...underWay
      .filter((run) => run.phase === 'running' && (!claimed.has(run.row.id) || isSuperseded(run)))
      .map(abortIfLost),
    ...[...claimed].filter((id) => !known.has(id)).map(releaseIfForgotten),
  ]);
}
