import { FOLLOW_UP } from '../commit/follow-ups.ts';
import type { ExecutionContext, ServiceDependencies } from '../execution/context.ts';
import type { ExternalClaimContext } from '../execution/external-claims.ts';
import { hasHook } from '../execution/hook.ts';
import { sendRecordedJobs } from '../jobs/job-entries.ts';
import type { Transport } from '../ports/transport.ts';

/** What an Operator works with, once it has connected. */
export interface OperatorContext extends ExecutionContext, ExternalClaimContext {
  readonly transport: Transport;
  /** The kinds of entry that are timers: the follow-up tasks, and those of the features. */
  readonly timerKinds: readonly string[];
}

/** Connects, and has the features make what is stored agree with the classes. */
export async function openOperatorContext(dependencies: ServiceDependencies): Promise<OperatorContext> {
  const context = await dependencies.openContext(hasHook);
  const operating = operatorContextOf(context, await dependencies.openTransport());
  // This happens only once, so that an old Operator that keeps running does not undo a deploy.
  await context.features.onOperatorStart((await context.store.nextDue(operating.timerKinds)).nextTimer !== null);
  return operating;
}

export function operatorContextOf(context: ExecutionContext, transport: Transport): OperatorContext {
  const timerKinds = [FOLLOW_UP, ...context.features.timers.keys()];
  return { ...context, transport, timerKinds, sendRecordedJobs: (jobs) => sendRecordedJobs(transport, jobs) };
}
