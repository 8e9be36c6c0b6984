import { groupBy } from 'es-toolkit';
import { defined } from '../base/errors.ts';
import { BATCH_WRITES } from '../commit/batching.ts';
import { FOLLOW_UP, type FollowUpTask } from '../commit/follow-ups.ts';
import { postponeLocked } from '../commit/timer-entries.ts';
import type { TimerHandler } from '../ports/feature.ts';
import type { Entry } from '../ports/store.ts';
import { deleteEntry } from '../ports/writes.ts';
import type { OperatorContext } from './context.ts';

/**
 * Acts on the timers that are due by `until`, for one page of each kind. Resolves to whether it got anywhere.
 * The scan for due work says when to call this, so an app that has no timers makes no call for them.
 */
export async function fireTimers(
  context: OperatorContext,
  until: number,
  kinds: readonly string[] = context.timerKinds,
): Promise<boolean> {
  const { store, features } = context;
  const followUps: TimerHandler = (entries) => postponeLocked(store, entries, (some) => doFollowUps(context, some));
  let hasFired = false;
  for (const kind of kinds) {
    const handle = kind === FOLLOW_UP ? followUps : defined(features.timers.get(kind));
    const { entries } = await store.driver.scan(kind, { until, limit: BATCH_WRITES });
    if (entries.length > 0 && (await handle(entries as Entry<never>[], until)) !== false) hasFired = true;
  }
  return hasFired;
}

/** The entries are deleted only after their tasks are done, so a crash repeats a task and never loses one. */
async function doFollowUps({ store, features }: OperatorContext, entries: Entry<FollowUpTask>[]): Promise<void> {
  const byName = groupBy(
    entries.map(({ data }) => data),
    ({ task }) => task,
  );
  await Promise.all(
    Object.entries(byName).map(([name, tasks]) => defined(features.followUps.get(name))(tasks as never[])),
  );
  await store.noWait.commit(entries.map((entry) => deleteEntry(entry, 'any')));
}
