import { runClaimed } from '../execution/pipeline.ts';
import type { Row } from '../model/row.ts';
import type { BusySlot } from './busy-slots.ts';
import type { WorkerContext } from './context.ts';

/** Runs an operation that a take has claimed, and whose hook has been called. It has no job. The caller has entered the crash isolation. */
export async function runLoneOperation(worker: WorkerContext, claimed: Row): Promise<void> {
  const { runner, slots, isolation, runTimes } = worker;
  const slot: BusySlot = { left: 0, onTick: () => {} };
  const run = runner.open(runner.context.registry.require(claimed.policy.name), claimed);
  slots.add(slot, claimed.policy);
  worker.countStarts(1);
  try {
    await runClaimed(runner, run).finally(() => isolation.leave(0));
    if (run.beganAt > 0) runTimes.note(claimed.policy.name, run.runMs, false);
    if (run.overrun) await worker.waitForAborted(run.overrun);
  } finally {
    slots.delete(slot);
  }
}
