/** The batches, ordered groups and stacked limits of the chaos run. Their kinds of log entry begin with their own name and a colon. */

import { setTimeout as sleep } from 'node:timers/promises';
import { type App, type BatchItem, BatchOperation, Operation, operation } from 'operant';
import { insist } from './insist.ts';
import { type LogEntry, note } from './log.ts';
import { lastRunOf, overLimit } from './overlaps.ts';

const GROUPS = 40;
const BATCH_SIZE = 5;
const [API_CONCURRENCY, TENANT_CONCURRENCY] = [6, 2];
const groupOf = (n: number): number => n % GROUPS;
const tenantOf = (n: number): number => n % 5;
const throwsFirst = (n: number, attempt: number): boolean => n % 11 === 0 && attempt === 1;

async function work(kind: string, n: number, attempt: number): Promise<void> {
  note(`${kind}:start`, n, attempt);
  await sleep(n % 8);
  if (throwsFirst(n, attempt)) throw new Error('the first attempt fails');
  note(`${kind}:end`, n, attempt);
}

@operation({ name: 'chaos.ordered', backoff: '50ms', limit: { by: groupOf, ordered: true } })
class Ordered extends Operation<number> {
  run(): Promise<void> {
    return work('ordered', this.payload, this.attempt);
  }
}

@operation({
  name: 'chaos.stacked',
  backoff: '50ms',
  limit: [
    { name: 'api', concurrency: API_CONCURRENCY },
    { name: 'tenant', by: tenantOf, concurrency: TENANT_CONCURRENCY },
  ],
})
class Stacked extends Operation<number> {
  run(): Promise<void> {
    return work('stacked', this.payload, this.attempt);
  }
}

@operation({ name: 'chaos.batched', backoff: '50ms', batch: { size: BATCH_SIZE, wait: '300ms', by: tenantOf } })
class Batched extends BatchOperation<number> {
  async run(items: BatchItem<number>[]): Promise<void> {
    if (items.length > BATCH_SIZE || new Set(items.map(({ payload }) => tenantOf(payload))).size > 1)
      note('batched:wrong', items[0]?.payload ?? 0, 0);
    await Promise.all(
      items.map((item) => work('batched', item.payload, item.attempt).catch((error: unknown) => item.retry({ error }))),
    );
  }
}

export const FLOW_CONTROLLED = [Ordered, Stacked, Batched];

/** Stores one operation of each class for each of these numbers. Calls must not overlap, since the numbers give the order. */
export async function produceControlled(app: App, from: number, upTo: number): Promise<void> {
  for (const Class of FLOW_CONTROLLED) {
    const items = Array.from({ length: upTo - from }, (_, n) => ({
      payload: from + n,
      id: `${Class.name}-${from + n}`,
    }));
    await insist(() => app.scheduleMany(Class, items));
  }
}

/** Each of these must be 0. */
export interface FlowControlAudit {
  controlledLost: number;
  /** Runs that began before the last attempt of the one before them in their group had ended. */
  outOfOrder: number;
  /** Batches that were too large or of two groups, and attempts of an item that were in two batches. */
  wrongBatches: number;
  overSharedLimits: number;
}

export function auditFlowControl(entries: readonly LogEntry[], count: number): FlowControlAudit {
  const eventsOf = (prefix: string): LogEntry[][] => {
    const events = Array.from({ length: count }, (): LogEntry[] => []);
    for (const entry of entries)
      if (entry.kind.startsWith(prefix)) events[entry.n]?.push({ ...entry, kind: entry.kind.slice(prefix.length) });
    return events;
  };
  const [ordered, stacked, batched] = [eventsOf('ordered:'), eventsOf('stacked:'), eventsOf('batched:')];
  const ofKind = (events: readonly LogEntry[], wanted: string): LogEntry[] =>
    events.filter(({ kind }) => kind === wanted);
  const isEarly = ({ n, order }: LogEntry): boolean =>
    n >= GROUPS && order < (lastRunOf(ordered[n - GROUPS] ?? [])[1]?.order ?? Infinity);
  const starts = ofKind(batched.flat(), 'start');
  return {
    controlledLost: [...ordered, ...stacked, ...batched].filter((own) => ofKind(own, 'end').length === 0).length,
    outOfOrder: ofKind(ordered.flat(), 'start').filter(isEarly).length,
    wrongBatches:
      ofKind(batched.flat(), 'wrong').length +
      starts.length -
      new Set(starts.map(({ n, attempt }) => `${n} ${attempt}`)).size,
    overSharedLimits: overLimit(stacked, () => 0, API_CONCURRENCY) + overLimit(stacked, tenantOf, TENANT_CONCURRENCY),
  };
}
