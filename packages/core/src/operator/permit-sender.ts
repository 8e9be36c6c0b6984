import { groupBy, isNotNil, partition, sumBy } from 'es-toolkit';
import { Lazy } from '../base/async/lazy.ts';
import { defined } from '../base/errors.ts';
import type { ExecutionContext, ServiceDependencies } from '../execution/context.ts';
import { hasHook } from '../execution/hook.ts';
import type { WorkerCapacity } from '../jobs/capacity.ts';
import type { JobToSend } from '../jobs/hand-over.ts';
import { forgetJob, sendRecordedJobs } from '../jobs/job-entries.ts';
import { jobSize, packPermits } from '../jobs/packing.ts';
import type { PermitSender } from '../limits/limiter.ts';
import type { Report } from '../limits/report.ts';
import type { QueuedPermits } from '../limits/rounds.ts';
import type { Row } from '../model/row.ts';
import { groupLaneOf, NONE } from '../model/row.ts';
import { MOST_IN_A_JOB } from '../ports/job-entry.ts';
import type { PassCounts, QueueingCounts } from './hooks.ts';
import { Hooks } from './hooks.ts';
import { Screening } from './screening.ts';

/** By what factor the size of a permit grows while all of its operations are turned away. */
const GROWTH = 4;

/** Does for the jobs that the limiter has queued what `Queueing` does for the others: screens them, calls their hooks and sends them. */
export class HookingPermitSender implements PermitSender {
  readonly counts: QueueingCounts = { queued: 0, refused: 0 };
  readonly #connected: Lazy<{ context: ExecutionContext; screening: Screening; hooks: Hooks }>;
  #slots = 0;

  constructor(
    private readonly dependencies: ServiceDependencies,
    private readonly parts: Pick<ExecutionContext, 'registry' | 'limiter' | 'localWorkers'>,
  ) {
    this.#connected = new Lazy(async () => {
      const context = await dependencies.openContext(() => false);
      return { context, screening: new Screening(context), hooks: new Hooks(context) };
    });
  }

  permitSize(name: string): number {
    return this.parts.localWorkers.permitSize(name);
  }

  /** A hook needs its class's services, which only an Operator and a worker of its queue are known to have. An Operator sets unknown classes aside. */
  mayQueue(row: Row, { until }: Report): boolean {
    const { registry, limiter, localWorkers } = this.parts;
    const definition = registry.classFor(row.policy);
    if (!definition) return until !== undefined;
    return limiter.isOperating || !hasHook(definition) || localWorkers.serve(row.policy.queue);
  }

  /** A slot that is idle here gets a job for each permit. Otherwise permits share jobs, as long as those stay quick. */
  pack(permits: readonly Row[][], capacity: WorkerCapacity, moreAreDue: boolean): Row[][][] {
    const { localWorkers } = this.parts;
    const demand = capacity.demand(
      sumBy(permits, ({ length }) => length),
      moreAreDue,
    );
    const idleSlots = new Map<string, number>();
    this.#slots = demand.slots;
    return packPermits(permits, demand, ({ policy: { queue, name } }) => {
      const idle = idleSlots.get(queue) ?? localWorkers.slotsToOffer(queue);
      idleSlots.set(queue, idle - 1);
      if (idle > 0) return 0;
      return Math.min(jobSize(demand), localWorkers.serve(queue) ? localWorkers.permitSize(name) : Infinity);
    });
  }

  /** It never rejects, because recovery finds a job that was not sent by its entry. */
  async send(jobs: QueuedPermits[]): Promise<void> {
    try {
      const { context } = await this.#connected.get();
      const prepared = (await Promise.all(jobs.map((job) => this.#prepare(job)))).filter(isNotNil);
      const others = context.localWorkers.handOver(prepared, this.#slots);
      if (others.length > 0) await sendRecordedJobs(this.dependencies.openTransport(), others);
    } catch {
      this.dependencies.logger.debug({}, 'Some jobs were left for recovery.');
    }
  }

  /** A job goes on listing the operations that were turned away, since one of those may have to end before the next starts. */
  async #prepare({ job, members, hooked }: QueuedPermits): Promise<JobToSend | undefined> {
    const { context, screening, hooks } = defined(this.#connected.value);
    const { store, events, limiter } = context;
    const counts: PassCounts = { now: store.clock.now(), queued: 0, refused: 0, hooksMs: 0 };
    const screened = await screening.pass(members, counts, true);
    const [again, fresh] = hooked.size > 0 ? partition(screened, (row) => hooked.has(row)) : [NONE, screened];
    const accepted = await hooks.accept(fresh, counts);
    for (const row of again) events.emit('queued', row);
    this.counts.queued += counts.queued;
    this.counts.refused += counts.refused;
    if (accepted.length + again.length === members.length) return { job, rows: members };

    const left = new Set([...accepted, ...again]);
    for (const [lane, rows] of Object.entries(groupBy(members, (row) => defined(groupLaneOf(row))))) {
      if (rows.some((row) => left.has(row))) continue;
      const leastPermitSize = Math.min(rows.length * GROWTH, MOST_IN_A_JOB);
      limiter.report(lane, (report) => Object.assign(report, { leastPermitSize }).check(job.id)).catch(() => {});
    }
    if (left.size > 0) return { job, rows: undefined };
    await store.commit([forgetJob(job)]);
    return undefined;
  }
}
