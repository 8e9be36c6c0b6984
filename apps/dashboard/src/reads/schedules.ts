import type { Schedule, State } from '@operant/core';
import type { View } from '../view.ts';
import type { Reading } from './shared-reads.ts';

export interface ScheduleSummary extends Omit<Schedule, 'payload'> {
  /** Of its latest operation that has been tried or has ended, if that is still kept. */
  readonly outcome: State | 'retrying' | undefined;
}

export function isFailing({ outcome }: ScheduleSummary): boolean {
  return outcome === 'failed' || outcome === 'retrying';
}

/** All schedules, without their payloads. */
export function readSchedules({ app, inspector, readSlowly }: View): Promise<Reading<ScheduleSummary[]>> {
  return readSlowly<ScheduleSummary[]>('schedules', async (progress) => {
    // A schedule that ticks during the scan is met again.
    const all = new Map<string, ScheduleSummary>();
    for (let cursor: string | null | undefined; cursor !== null; ) {
      const page = await app.schedules({ limit: 500, cursor });
      const outcomes = await inspector.latestOutcomes(page.items);
      for (const [index, { payload: _, ...schedule }] of page.items.entries())
        all.set(JSON.stringify([schedule.name, schedule.key]), { ...schedule, outcome: outcomes[index]?.outcome });
      cursor = page.cursor;
      progress(() => [...all.values()]);
    }
    return [...all.values()];
  });
}
