import { OperantError } from '../errors.ts';
import type { Row } from '../state/row.ts';
import { end, isSameRun } from '../state/transitions.ts';
import type { Claimant, Run } from './run.ts';

/** Compares a process's claims in the store with its memory. Aborts lost runs, and releases forgotten claims. */
export async function reconcile({ client, leaseId, runtime }: Claimant, runs: ReadonlySet<Run>): Promise<void> {
  // Only a run that was under way before the store was asked can be missing from its answer for a reason.
  const underWay = [...runs].filter((run) => run.phase === 'running');
  const known = new Set([...runs].map((run) => run.row.id));
  const claimed = new Set((await client.store.claims(leaseId)).get(leaseId));

  const isRemembered = (id: string): boolean => [...runs].some((run) => run.row.id === id);
  // After a cancel and a quick retry, the claim on that id can be a newer run's.
  const newest = new Map([...runs].map((run) => [run.row.id, run]));
  const isSuperseded = (run: Run): boolean => newest.get(run.row.id) !== run;
  const abortIfLost = async (run: Run): Promise<void> => {
    const row = await client.readOne(run.row.id);
    if (!isSameRun(row, run.row)) run.abort(lostClaim(row), { kind: 'interrupted' });
  };
  const releaseIfForgotten = async (id: string): Promise<void> => {
    const row = await client.readOne(id);
    if (row?.lease !== leaseId || isRemembered(id)) return;
    // If its run has only just ended, the token has changed and this does not apply.
    const ending = { kind: 'interrupted' } as const;
    const released = await client.amend(row, (now) => (now === row ? end(row, ending, client.clock.now()) : undefined));
    if (released) runtime.events.ended(released, ending);
  };

  for (const run of runs) known.add(run.row.id);
  await Promise.all([
    ...underWay
      .filter((run) => run.phase === 'running' && (!claimed.has(run.row.id) || isSuperseded(run)))
      .map(abortIfLost),
    ...[...claimed].filter((id) => !known.has(id)).map(releaseIfForgotten),
  ]);
}

function lostClaim(row: Row | undefined): OperantError {
  return row?.state === 'canceled'
    ? new OperantError('OPERATION_CANCELED', 'The operation was canceled.')
    : new OperantError('INTERRUPTED', 'This process no longer holds the claim on the operation.');
}
