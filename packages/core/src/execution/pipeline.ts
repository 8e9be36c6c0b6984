/**
 * One attempt at one operation: claim it, perform it, record how it ended. A worker, `dispatchNow` and `runNow` all call
 * `runOperation`. `app.claim` hands the middle step to its caller, and so calls `claimOperation` and `recordEnding` itself.
 */

import type { Definition } from '../definition/definition.ts';
import type { Ending } from '../model/endings.ts';
import type { Row } from '../model/row.ts';
import { claimOperation } from './claim.ts';
import { perform } from './perform.ts';
import { recordEnding } from './record.ts';
import type { Run } from './run.ts';
import type { Runner } from './runner.ts';

/** Whoever has an operation run can act between the steps. */
export interface PipelineCaller {
  /** Called once the claim is stored. `run()` waits for a promise that this returns. */
  beforeRun(run: Run, queued: Row): Promise<unknown> | undefined;
  /** Called when the attempt is over, whether it was claimed or not. */
  afterAttempt?(run: Run): void;
}

export interface Performed {
  readonly run: Run;
  /** Resolves to the row that the ending made, or to undefined if the claim had been lost. */
  readonly recorded: Promise<Row | undefined>;
}

/**
 * Resolves once `run()` has ended, while its ending is still on its way to the store, so that the caller's next claim can
 * share that round trip. Resolves to undefined if the operation was not claimed. Rejects if its row is locked.
 */
export async function runOperation(
  runner: Runner,
  definition: Definition,
  queued: Row,
  caller: PipelineCaller,
): Promise<Performed | undefined> {
  const run = runner.open(definition, queued);

  // 1. Claim.
  let claimed: Row | undefined;
  try {
    claimed = await claimOperation(runner.context, run);
  } finally {
    if (!claimed) closeAttempt(runner, run, caller);
  }
  if (!claimed) return undefined;
  run.row = claimed;
  const ready = caller.beforeRun(run, queued);
  if (ready) await ready;

  // 2. Perform. A claim that was answered only after a shutdown's grace is given back unstarted.
  const performing = runner.isPastGrace ? UNSTARTED : perform(run);
  const ending = performing instanceof Promise ? await performing : performing;

  // 3. Record.
  const recorded = run.afterOwnWrites(() => recordEnding(runner.context, run, ending));
  const close = (): void => closeAttempt(runner, run, caller);
  recorded.then(close, close);
  return { run, recorded };
}

const UNSTARTED: Ending = { kind: 'unstarted' };

function closeAttempt(runner: Runner, run: Run, caller: PipelineCaller): void {
  runner.runs.delete(run);
  caller.afterAttempt?.(run);
}
