import type { StoreGateway } from '../../commit/gateway.ts';
import { liveConsumers } from '../../jobs/consumers.ts';
import { isCrontabAlive, lastPass } from '../../jobs/last-pass.ts';
import { liveLeases } from '../../jobs/processes.ts';
import { pausedAmong, readQueues } from '../../jobs/queue-entries.ts';
import { earliestUnqueued, rowsOf } from '../../jobs/row-pages.ts';
import { runOf } from '../../model/groups.ts';
import type { Settings } from '../settings.ts';
import { type Counts, countsByQueue, noCounts } from './list.ts';

interface LiveProcess {
  readonly id: string;
  readonly host: string;
  readonly pid: number;
  readonly startedAt: Date;
}

export interface LiveOperator extends LiveProcess {
  readonly cron: string | null;
}

export interface LiveWorker extends LiveProcess {
  readonly queues: readonly string[];
  /** Whether it also serves each queue that appears later. */
  readonly servesAll: boolean;
  readonly concurrency: number;
  /** The ids of the operations that it is running. */
  readonly running: readonly string[];
  /** How many of its slots those take. The items of a batch share one. */
  readonly busySlots: number;
  /** The classes whose operations it has had to leave to other workers. */
  readonly lacks: readonly string[];
}

export interface Status {
  /** The store's time. */
  readonly now: Date;
  readonly store: Settings['kind'];
  readonly counts: Counts;
  readonly queues: {
    readonly name: string;
    readonly counts: Counts;
    /** Consumers that use `app.claim` count as one. */
    readonly workers: number;
    readonly paused: boolean;
  }[];
  /** For each class, in each queue that it has operations in. */
  readonly classes: { readonly name: string; readonly queue: string; readonly counts: Counts }[];
  readonly operators: LiveOperator[];
  readonly workers: LiveWorker[];
  /** Whether a consumer has lately called `app.claim`. */
  readonly hasConsumer: boolean;
  readonly lastPassAt: Date | null;
  /** Whether `operant queue` is being run regularly, as from a crontab, in the place of an Operator that stays. */
  readonly hasCrontab: boolean;
  /** When the earliest scheduled operation falls due. In the past, it is waiting for an Operator. */
  readonly nextDueAt: Date | null;
}

export async function status(store: StoreGateway, kind: Status['store']): Promise<Status> {
  const [tallies, leases, claims, pass, entries, due, isConsumed] = await Promise.all([
    store.driver.reader.counts(),
    liveLeases(store),
    store.driver.claims(),
    lastPass(store),
    readQueues(store),
    earliestUnqueued(store),
    liveConsumers(store),
  ]);

  const operators: LiveOperator[] = [];
  const workers: LiveWorker[] = [];
  for (const [id, lease] of leases) {
    const live = { id, host: lease.host, pid: lease.pid, startedAt: new Date(lease.startedAt) };
    if (lease.role === 'operator') operators.push({ ...live, cron: lease.cron });
    if (lease.role !== 'worker') continue;
    const { queues, servesAll = false, concurrency, lacks = [] } = lease;
    const running = claims.get(id) ?? [];
    const busySlots = lease.hasBatches ? await slotsOf(store, running) : running.length;
    // A slot claims its next operation while the ending before is being stored.
    workers.push({
      ...live,
      queues,
      servesAll,
      concurrency,
      running,
      busySlots: Math.min(busySlots, concurrency),
      lacks,
    });
  }

  const counts = noCounts();
  for (const { state, count } of tallies) counts[state] += count;
  const byQueue = countsByQueue(tallies);
  const queues = [...new Set([...byQueue.keys(), ...pausedAmong(entries)])].sort().map((name) => ({
    name,
    counts: byQueue.get(name) ?? noCounts(),
    paused: entries.get(name)?.data.paused ?? false,
    workers:
      workers.filter((worker) => worker.servesAll || worker.queues.includes(name)).length + Number(isConsumed(name)),
  }));
  const classes = new Map<string, Status['classes'][number]>();
  for (const { state, queue, name, count } of tallies) {
    const own = classes.get(`${queue} ${name}`) ?? { name, queue, counts: noCounts() };
    classes.set(`${queue} ${name}`, own);
    own.counts[state] += count;
  }
  const lastPassAt = pass ? new Date(pass.at) : null;
  return {
    now: new Date(due.now),
    store: kind,
    counts,
    queues,
    classes: [...classes.values()],
    operators,
    workers,
    hasConsumer: isConsumed(),
    lastPassAt,
    hasCrontab: isCrontabAlive(pass, due.now),
    nextDueAt: due.next === null ? null : new Date(due.next),
  };
}

async function slotsOf(store: StoreGateway, ids: readonly string[]): Promise<number> {
  const items = new Map<string, number>();
  let slots = 0;
  for await (const rows of rowsOf(store.driver, ids, 'skimmed'))
    for (const row of rows) {
      const before = items.get(runOf(row)) ?? 0;
      // Two full batches can have begun in the same millisecond.
      if (before % (row.policy.batch?.size ?? 1) === 0) slots++;
      items.set(runOf(row), before + 1);
    }
  return slots;
}
