import { FOLLOW_UP } from '../commit/follow-ups.ts';
import type { ExecutionContext, ServiceDependencies } from '../execution/context.ts';
import type { ExternalClaimContext } from '../execution/external-claims.ts';
import { hasHook } from '../execution/hook.ts';
import { sendRecordedJobs } from '../jobs/job-entries.ts';
import { LIMIT_TIMERS } from '../limits/timers.ts';
import type { Transport } from '../ports/transport.ts';
import { StoreWatch } from './store-watch.ts';

/** What an Operator works with, once it has connected. */
export interface OperatorContext extends ExecutionContext, ExternalClaimContext {
  readonly transport: Transport;
  /** The kinds of entry that are timers: the follow-up tasks, and those of the limits and the features. */
  readonly timerKinds: readonly string[];
  readonly storeWatch: StoreWatch;
}

/** Connects, and has the features make what is stored agree with the classes. */
export async function openOperatorContext(dependencies: ServiceDependencies): Promise<OperatorContext> {
  const context = await dependencies.openContext(hasHook);
  const operating = operatorContextOf(context, await dependencies.openTransport());
  context.limiter.isOperating = true;
  await operating.storeWatch.check();
  return operating;
}

export function operatorContextOf(context: ExecutionContext, transport: Transport): OperatorContext {
  const timerKinds = [FOLLOW_UP, ...context.features.timers.keys(), ...LIMIT_TIMERS];
  return {
    ...context,
    transport,
    timerKinds,
    storeWatch: new StoreWatch(context, timerKinds),
    sendRecordedJobs: (jobs) => sendRecordedJobs(transport, jobs),
  };
}
