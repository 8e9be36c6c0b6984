import type { StoreGateway } from '../../commit/gateway.ts';
import { isCrontabAlive, lastPass } from '../../jobs/last-pass.ts';
import { liveLeases } from '../../jobs/processes.ts';
import { pausedAmong, readQueues } from '../../jobs/queue-entries.ts';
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
}

export interface Status {
  /** The store's time. */
  readonly now: Date;
  readonly store: Settings['kind'];
  readonly counts: Counts;
  readonly queues: {
    readonly name: string;
    readonly counts: Counts;
    readonly workers: number;
    readonly paused: boolean;
  }[];
  /** For each class, in each queue that it has operations in. */
  readonly classes: { readonly name: string; readonly queue: string; readonly counts: Counts }[];
  readonly operators: LiveOperator[];
  readonly workers: LiveWorker[];
  readonly lastPassAt: Date | null;
  /** Whether `operant queue` is being run regularly, as from a crontab, in the place of an Operator that stays. */
  readonly hasCrontab: boolean;
  /** When the earliest scheduled operation falls due. In the past, it is waiting for an Operator. */
  readonly nextDueAt: Date | null;
}

export async function status(store: StoreGateway, kind: Status['store']): Promise<Status> {
  const [tallies, leases, claims, pass, entries, due] = await Promise.all([
    store.driver.reader.counts(),
    liveLeases(store),
    store.driver.claims(),
    lastPass(store),
    readQueues(store),
    store.nextDue(),
  ]);

  const operators: LiveOperator[] = [];
  const workers: LiveWorker[] = [];
  for (const [id, lease] of leases) {
    const live = { id, host: lease.host, pid: lease.pid, startedAt: new Date(lease.startedAt) };
    if (lease.role === 'operator') operators.push({ ...live, cron: lease.cron });
    if (lease.role !== 'worker') continue;
    const { queues, servesAll = false, concurrency } = lease;
    workers.push({ ...live, queues, servesAll, concurrency, running: claims.get(id) ?? [] });
  }

  const counts = noCounts();
  for (const { state, count } of tallies) counts[state] += count;
  const byQueue = countsByQueue(tallies);
  const queues = [...new Set([...byQueue.keys(), ...pausedAmong(entries)])].sort().map((name) => ({
    name,
    counts: byQueue.get(name) ?? noCounts(),
    paused: entries.get(name)?.data.paused ?? false,
    workers: workers.filter((worker) => worker.servesAll || worker.queues.includes(name)).length,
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
    lastPassAt,
    hasCrontab: isCrontabAlive(pass, due.now),
    nextDueAt: due.next === null ? null : new Date(due.next),
  };
}
