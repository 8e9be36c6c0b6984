import type { App, OperationRecord, ScheduleItem } from 'operant';
import { insist } from './insist.ts';
import { featureOf, LimitedWork, Tick, Work } from './workload.ts';

/** What was asked of the operations, by their numbers. */
export interface Orders {
  readonly dueAt: number[];
  readonly after: Map<number, number>;
}

/** Half are due now, and the rest within two seconds. With ids or keys, a call that failed is safe to repeat. */
export async function produce(app: App, { dueAt, after }: Orders, upTo: number): Promise<void> {
  const hour = (ahead: number): string => `${(new Date().getUTCHours() + 24 + ahead) % 24}:00`;
  const [first, free, limited]: [number, ScheduleItem<number>[], ScheduleItem<number>[]] = [dueAt.length, [], []];
  for (let n = first; n < upTo; n++) {
    dueAt.push(Date.now() + (n % 2) * (n % 2000));
    const item: ScheduleItem<number> = { id: `op-${n}`, payload: n, at: new Date(dueAt[n] as number) };
    const feature = featureOf(n);
    if (feature === 'key') Object.assign(item, { id: undefined, key: n, uniqueFor: '1 day' });
    if (feature === 'window') Object.assign(item, { window: { from: hour(-1), to: hour(3) }, expires: '1h' });
    if (feature === 'dependency' && n - 3 >= first) {
      after.set(n, n - 3);
      item.after = `op-${n - 3}`;
    }
    (feature === 'limit' ? limited : free).push(item);
  }
  await Promise.all([insist(() => app.scheduleMany(Work, free)), insist(() => app.scheduleMany(LimitedWork, limited))]);
}

export async function ticksOf(app: App): Promise<OperationRecord[]> {
  const records: OperationRecord[] = [];
  for (let cursor: string | null | undefined; cursor !== null; ) {
    const page = await app.list({ name: Tick, limit: 1000, cursor });
    records.push(...page.items);
    cursor = page.cursor;
  }
  return records;
}

/** How many seconds of a schedule for every second have no operation, or more than one. */
export function wrongTicks(records: readonly OperationRecord[]): number {
  const ticks = records.map(({ tick }) => Number(tick)).sort();
  return ticks.length === 0
    ? 1
    : ticks.slice(1).filter((tick, index) => tick - (ticks[index] as number) !== 1000).length;
}
