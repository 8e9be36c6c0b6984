import { CLOCK_STEP_MS } from '../base/time/clock.ts';
import { formatDuration } from '../base/time/duration.ts';
import { FOLLOW_UP } from '../commit/follow-ups.ts';
import { rewindEntries } from '../commit/timer-entries.ts';
import { lastPass } from '../jobs/last-pass.ts';
import { LEASE } from '../jobs/processes.ts';
import { rewindLimits } from '../limits/timers.ts';
import type { JobData } from '../ports/job-entry.ts';
import { JOB } from '../ports/job-entry.ts';
import type { OperatorContext } from './context.ts';

/**
 * A last pass in the future shows that the store's clock was ahead, and has been corrected. Recovery and timers would
 * then stand still until the clock has caught up, so their times are brought back to the present. Operations keep the
 * times that they were stored with.
 */
export async function recoverFromClockStep({ store, features, logger, leaseMs }: OperatorContext): Promise<void> {
  const pass = await lastPass(store);
  const now = store.clock.now();
  if (!pass || pass.at <= now + CLOCK_STEP_MS) return;
  logger.warn(
    {},
    `The store's clock has gone back by ${formatDuration(pass.at - now)}. Schedules go on from the present.`,
  );
  await rewindEntries(store, LEASE, now + leaseMs);
  await rewindEntries(store, FOLLOW_UP, now);
  await rewindEntries<JobData>(store, JOB, now, (job) => ({ ...job, deadline: now + leaseMs }));
  await rewindLimits(store, now);
  await features.onClockSetBack(now);
}
