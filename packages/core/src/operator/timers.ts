import { groupBy } from 'es-toolkit';
import { show } from '../base/errors.ts';
import { BATCH_WRITES } from '../commit/batching.ts';
import { FOLLOW_UP, type FollowUpTask } from '../commit/follow-ups.ts';
import { postponeLocked } from '../commit/timer-entries.ts';
import { fireLimitTimers } from '../limits/timers.ts';
import type { TimerHandler } from '../ports/feature.ts';
import type { Entry } from '../ports/store.ts';
import { deleteEntry, setTimer } from '../ports/writes.ts';
import type { OperatorContext } from './context.ts';

/** In a rolling deploy, an old Operator puts off a task that it does not know by this long. */
const UNKNOWN_TASK_MS = 10_000;

/**
 * Acts on the timers that are due by `until`, for one page of each kind. Resolves to whether any was handled or moved.
 * The scan for due work says when to call this, so an app that has no timers makes no call for them.
 * `isPass` says that what falls due after `until` must wait for the next pass.
 */
export async function fireTimers(
  context: OperatorContext,
  until: number,
  kinds: readonly string[],
  isPass: boolean,
): Promise<boolean> {
  const { store, features, limiter } = context;
  const followUps: TimerHandler = (entries) => doFollowUps(context, entries);
  const limits: TimerHandler = (entries) => fireLimitTimers(store, limiter, entries, isPass ? until : Infinity);
  let hasFired = false;
  for (const kind of kinds) {
    const handle = kind === FOLLOW_UP ? followUps : (features.timers.get(kind) ?? limits);
    const { entries } = await store.driver.scan(kind, { until, limit: BATCH_WRITES });
    if (entries.length > 0 && (await handle(entries as Entry<never>[], until)) !== false) hasFired = true;
  }
  return hasFired;
}

/**
 * The tasks of each name are done by themselves, so that one which fails holds up no other. They are deleted only once
 * they are done, so a crash repeats a task and never loses one.
 */
export async function doFollowUps(
  context: Pick<OperatorContext, 'store' | 'features' | 'logger'>,
  entries: Entry<FollowUpTask>[],
): Promise<boolean> {
  const { store, features, logger } = context;
  const doAll = async ([name, named]: [string, Entry<FollowUpTask>[]]): Promise<boolean> => {
    const handler = features.followUps.get(name);
    if (handler) {
      return postponeLocked(store, named, async (some) => {
        await handler(some.map(({ data }) => data as never));
        await store.noWait.commit(some.map((entry) => deleteEntry(entry, 'any')));
      });
    }
    logger.warn({}, `This Operator does not know the follow-up task ${show(name)}, and leaves it to a newer one.`);
    return store.commit(named.map((entry) => setTimer({ ...entry, at: store.clock.now() + UNKNOWN_TASK_MS }, entry)));
  };
  const all = Object.entries(groupBy(entries, ({ data }) => data.task)).map(doAll);
  await Promise.allSettled(all);
  return (await Promise.all(all)).includes(true);
}
