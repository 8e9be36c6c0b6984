import { CLOCK_STEP_MS } from '../../base/time/clock.ts';
import { cronOf } from '../../base/time/cron.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import type { Entry } from '../../ports/store.ts';
import { setTimer } from '../../ports/writes.ts';
import { SCHEDULE, type ScheduleData } from './entries.ts';

/** A schedule's next tick. That is its stored time, unless that was worked out while the store's clock was ahead. */
export async function correctedTime(store: StoreGateway, { at, data }: Entry<ScheduleData>): Promise<number> {
  if (data.paused) return at;
  const [cron, now] = [cronOf(data), store.clock.now()];
  if (at <= now + CLOCK_STEP_MS || cron(now + CLOCK_STEP_MS) >= at) return at;
  const tick = cron(now);
  // If the clock went back by only a little, the latest tick must not be made twice.
  const last = data.last === undefined ? undefined : await store.readOne(data.last);
  return last?.features?.tick === tick ? cron(tick) : tick;
}

/** Corrects the times of all schedules. With `stopIfFirstAreRight` it stops after the first page, if none there was ahead. */
export async function rewindSchedules(store: StoreGateway, stopIfFirstAreRight: boolean): Promise<void> {
  const rewind = async (entry: Entry<ScheduleData>): Promise<boolean> => {
    // A schedule whose expression cannot be read is reported when its stored time comes.
    const at = await correctedTime(store, entry).catch(() => entry.at);
    return at < entry.at && store.commit([setTimer({ ...entry, at }, entry)]);
  };
  let isNeeded = !stopIfFirstAreRight;
  for await (const page of store.scan<ScheduleData>(SCHEDULE)) {
    isNeeded = (await Promise.all(page.map(rewind))).includes(true) || isNeeded;
    if (!isNeeded) return;
  }
}
