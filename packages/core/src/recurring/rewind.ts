import type { StoreClient } from '../store/client.ts';
import type { Entry } from '../store/contract.ts';
import { putEntry } from '../store/writes.ts';
import { CLOCK_STEP_MS } from '../time/clock.ts';
import { cronOf } from '../time/cron.ts';
import { SCHEDULE, type ScheduleData } from './entries.ts';

/** A schedule's next tick. That is its stored time, unless that was worked out while the store's clock was ahead. */
export async function rightfulTime(client: StoreClient, { at, data }: Entry<ScheduleData>): Promise<number> {
  const [cron, now] = [cronOf(data), client.clock.now()];
  if (at <= now + CLOCK_STEP_MS || cron(now + CLOCK_STEP_MS) >= at) return at;
  const tick = cron(now);
  // Going back by a little must not make the latest tick again.
  const last = data.last === undefined ? undefined : await client.readOne(data.last);
  return last?.ties?.tick === tick ? cron(tick) : tick;
}

/** With `unlessFrontIsRight` it stops after the first schedules, if none of those was ahead. */
export async function rewindSchedules(client: StoreClient, unlessFrontIsRight: boolean): Promise<void> {
  const rewind = async (entry: Entry<ScheduleData>): Promise<boolean> => {
    // One that cannot be read is reported at its tick.
    const at = await rightfulTime(client, entry).catch(() => entry.at);
    return at < entry.at && client.commit([putEntry({ ...entry, at }, entry)]);
  };
  let isNeeded = !unlessFrontIsRight;
  for await (const page of client.scan<ScheduleData>(SCHEDULE)) {
    isNeeded = (await Promise.all(page.map(rewind))).includes(true) || isNeeded;
    if (!isNeeded) return;
  }
}
