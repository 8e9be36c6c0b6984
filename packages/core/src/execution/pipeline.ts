/**
 * Every attempt goes through three steps: claim, perform, record. A worker's slot, `dispatchNow` and `runNow` all call
 * `runOperations`, and a slot calls `runBatch` for a job that is a batch. `app.claim` leaves the middle step to its caller, and so calls the other two itself.
 */

import type { Eventual } from '../base/async/eventual.ts';
import { performance } from '../base/async/node-timers.ts';
import { defined } from '../base/errors.ts';
import { isLocked } from '../commit/locks.ts';
import type { Definition } from '../definition/definition.ts';
import type { Ending } from '../model/endings.ts';
import type { Row } from '../model/row.ts';
import { claimOperation } from './claim.ts';
import type { CommitContext } from './context.ts';
import { perform } from './perform.ts';
import { performBatch } from './perform-batch.ts';
import { recordEnding } from './record.ts';
import type { Run } from './run.ts';
import type { Runner } from './runner.ts';

/** Gives the pipeline its operations, and hears what becomes of them. */
export interface OperationSource {
  /** The next queued row to run, or undefined if there are no more. */
  next(): Eventual<Row | undefined>;
  /** Called once the claim is stored. `run()` waits for a promise that this returns. */
  onClaimed(run: Run, queued: Row): Promise<unknown> | undefined;
  /** Called if the operation has left its job or a feature refused its start, or with the error if its row is locked. */
  onNotClaimed(queued: Row, lockError: unknown): void;
  /** Called once `run()` has ended. `recorded` resolves to the row that its ending made, or to undefined if the claim was lost. */
  onPerformed(run: Run, recorded: Promise<Row | undefined>): void;
  /** Called last for each operation, claimed or not, when its attempt has nothing more to write. */
  onClosed?(run: Run): void;
}

const UNSTARTED: Ending = { kind: 'unstarted' };

/** Runs the source's operations, all of one class, one after another. The last ending may still be under way when it resolves. */
export async function runOperations(runner: Runner, definition: Definition, source: OperationSource): Promise<void> {
  const { context } = runner;
  for (;;) {
    // Only real promises are awaited, here and below. So an ending and the next claim are submitted together, and share a round trip.
    const next = source.next();
    const queued = next instanceof Promise ? await next : next;
    if (!queued) return;
    const run = runner.open(definition, queued);
    const close = (): void => {
      runner.runs.delete(run);
      source.onClosed?.(run);
    };

    // 1. Claim.
    let claimed: Row | undefined;
    let lockError: unknown;
    try {
      claimed = await claimOperation(context, run);
    } catch (error) {
      if (!isLocked(error)) throw error;
      lockError = error;
    } finally {
      if (!claimed) close();
    }
    if (!claimed) {
      source.onNotClaimed(queued, lockError);
      continue;
    }
    run.row = claimed;
    const ready = source.onClaimed(run, queued);
    if (ready) await ready;

    // 2. Perform. A claim that was answered only after a shutdown's grace is given back unstarted.
    const performing = runner.isPastGrace || run.isCalledOff ? UNSTARTED : perform(run);
    const ending = performing instanceof Promise ? await performing : performing;

    // 3. Record.
    const recorded = record(context, run, ending, close);
    source.onPerformed(run, recorded);
  }
}

/** The last two steps, for an operation that the store has claimed as it took it. Resolves once the ending is stored. */
export async function runClaimed(runner: Runner, run: Run): Promise<unknown> {
  const ending = runner.isPastGrace ? UNSTARTED : await perform(run);
  return record(runner.context, run, ending, () => runner.runs.delete(run));
}

/**
 * Takes the items of one batch through the same three steps, together. Resolves once their endings are stored, to what
 * became of the call if it was aborted, and to how many were claimed.
 */
export async function runBatch(
  runner: Runner,
  definition: Definition,
  rows: readonly Row[],
  hasPermit: boolean,
  onClaimed: (locked: readonly Row[], isWhole: boolean) => void,
): Promise<{ claimed: number; overrun: Promise<unknown> | undefined }> {
  const { context } = runner;
  const all = rows.map((row) => runner.open(definition, row));
  const startedAt = rows.reduce((latest, { queuedAt }) => Math.max(latest, queuedAt ?? 0), context.store.clock.now());
  // A job can come twice. Whoever claims the first item has the permit, and the other slot must not run a part of the batch beside it.
  const first = hasPermit && all[0] ? claimOperation(context, all[0], startedAt) : undefined;
  const isOwner = !first || !!(await first.catch(() => undefined));
  const claims = await Promise.allSettled(
    all.map((run, index) =>
      first && index === 0 ? first : isOwner ? claimOperation(context, run, startedAt) : undefined,
    ),
  );
  const [runs, locked]: [Run[], Row[]] = [[], []];
  for (const [index, claim] of claims.entries()) {
    const run = defined(all[index]);
    if (claim.status === 'rejected' || !claim.value) runner.runs.delete(run);
    // Only a lock, or the end of a shutdown, makes a claim reject. Either way the item is left for another job.
    if (claim.status === 'rejected') locked.push(run.row);
    else if (claim.value) runs.push(Object.assign(run, { row: claim.value }));
  }
  onClaimed(locked, runs.length === rows.length);
  const endings = runs.length === 0 || runner.isPastGrace ? runs.map(() => UNSTARTED) : await performBatch(runs);
  await Promise.allSettled(
    runs.map((run, index) => record(context, run, defined(endings[index]), () => runner.runs.delete(run))),
  );
  return { claimed: runs.length, overrun: runs[0]?.overrun };
}

function record(context: CommitContext, run: Run, ending: Ending, close: () => void): Promise<Row | undefined> {
  run.ending = ending;
  if (run.beganAt > 0) run.runMs = performance.now() - run.beganAt;
  const recorded = run.afterOwnWrites(() => recordEnding(context, run, ending));
  recorded.then(close, () => {
    run.logger.warn('Its ending could not be recorded before the worker stopped, so it will be recovered.');
    close();
  });
  return recorded;
}
