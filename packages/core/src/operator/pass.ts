import { within } from '../base/async/waiting.ts';
import { recoverLapsedClaims } from '../execution/external-claims.ts';
import { notePass } from '../jobs/last-pass.ts';
import { CALL_TIMEOUT_MS } from '../ports/store.ts';
import { recoverFromClockStep } from './clock-step.ts';
import type { OperatorContext } from './context.ts';
import type { QueueingCounts } from './hooks.ts';
import { recoverLapsedLeases } from './lapsed-leases.ts';
import { recoverLostJobs } from './lost-jobs.ts';
import { prune } from './prune.ts';
import type { Queueing } from './queueing.ts';
import { fireTimers } from './timers.ts';

/** What one pass did, in operations. */
export interface PassResult extends QueueingCounts {
  /** Taken back from dead processes and lost jobs. */
  recovered: number;
  pruned: number;
}

/** Queues everything that is due by `until`, and whatever the timers up to then make due. */
export async function queueDue(
  context: OperatorContext,
  queueing: Queueing,
  until: number,
  signal?: AbortSignal,
): Promise<QueueingCounts> {
  const { store, limiter, features, timerKinds } = context;
  const before = { ...limiter.sender.counts };
  const counts = { queued: 0, refused: 0 };
  while (!signal?.aborted) {
    await store.refreshClock();
    const page = await queueing.page({ until, timerKinds });
    counts.queued += page.queued;
    counts.refused += page.refused;
    const dueKinds = timerKinds.filter((_, index) => (page.timers[index] ?? Infinity) <= until);
    const hasFired = await fireTimers(context, until, dueKinds, true);
    if (page.wasAnyDue || hasFired) continue;
    await Promise.all([
      queueing.outbox.flush(),
      within(CALL_TIMEOUT_MS, Promise.all([limiter.idle(), features.idle()])),
    ]);
    if (!page.blocked) break;
  }
  const after = limiter.sender.counts;
  return {
    queued: counts.queued + after.queued - before.queued,
    refused: counts.refused + after.refused - before.refused,
  };
}

/** All of an Operator's work, once. Due work goes first, because recovery may have to wait out a grace. */
export async function passOnce(context: OperatorContext, queueing: Queueing): Promise<PassResult> {
  await Promise.all([recoverFromClockStep(context), context.storeWatch.check()]);
  await context.features.applyClasses();
  const until = await context.store.driver.now();
  const first = await queueDue(context, queueing, until);
  const recovered =
    (await recoverLostJobs(context)) + (await recoverLapsedClaims(context)) + (await recoverLapsedLeases(context));
  const pruned = await prune(context);
  // Recovery makes work due, and pruning leaves follow-up tasks.
  const second = recovered + pruned > 0 ? await queueDue(context, queueing, until) : { queued: 0, refused: 0 };
  await notePass(context.store, true);
  return { queued: first.queued + second.queued, refused: first.refused + second.refused, recovered, pruned };
}
