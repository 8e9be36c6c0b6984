import { sumBy } from 'es-toolkit';
import { allOf } from '../base/async/eventual.ts';
import { performance } from '../base/async/node-timers.ts';
import { defined } from '../base/errors.ts';
import { BATCH_WRITES } from '../commit/batching.ts';
import { briefRetries, withRetries } from '../commit/retries.ts';
import { WorkerCapacity } from '../jobs/capacity.ts';
import type { JobToSend } from '../jobs/hand-over.ts';
import { newJob } from '../jobs/job-entries.ts';
import { Outbox } from '../jobs/outbox.ts';
import { byUrgency } from '../jobs/packing.ts';
import { resumedLaneOf, scheduledLaneOf } from '../model/lanes.ts';
import type { Row } from '../model/row.ts';
import { sizeOf } from '../ports/read-budget.ts';
import type { DuePage, DueQuery, TakenJob } from '../ports/store.ts';
import type { OperatorContext } from './context.ts';
import type { PassCounts, QueueingCounts } from './hooks.ts';
import { Hooks } from './hooks.ts';
import { LoneTakes } from './lone-takes.ts';
import { Screening } from './screening.ts';
import { packTaken, replaceTaken, rowsOfTaken } from './taken-jobs.ts';

const FIRST_PAGE = 32;

/** Small pages would starve the workers in a busy process, and a larger one would hold up a Redis for too long. */
const LARGEST_PAGE = 2 * BATCH_WRITES;

/** The hooks of a page should take no longer than this, so that its jobs are sent well before their deadline. */
const PAGE_MS = 50;
const PAGE_CHARACTERS = 2_000_000;

type DuePageQuery = Pick<DueQuery, 'timerKinds' | 'onlyLanes'> & {
  readonly until?: number;
  /** Lets the take claim a lone operation for a worker of this process. */
  readonly mayClaim?: boolean;
};

export interface PageResult extends QueueingCounts, Pick<DuePage, 'next' | 'timers'> {
  /** Whether anything was due. */
  readonly wasAnyDue: boolean;
  /** Whether due work was left because earlier jobs of its queue are unsent. */
  readonly blocked: boolean;
}

/** What is gathered while one page is worked through. */
interface PageWork extends PassCounts {
  rows: number;
  characters: number;
}

/**
 * Moves the due operations that have no group to the workers, a page at a time: have them queued in the store, call their hooks,
 * commit the hooks' refusals, and send. After a fault at any step, recovery finds the operations by the entries of their jobs.
 */
export class Queueing {
  readonly outbox: Outbox;
  readonly #hooks: Hooks;
  readonly #capacity: WorkerCapacity;
  readonly #screening: Screening;
  readonly #loneTakes: LoneTakes;
  /** The lanes of queues whose jobs cannot be sent, each with its queue. */
  readonly #blockedLanes = new Map<string, string>();
  #pageSize = FIRST_PAGE;

  constructor(private readonly context: OperatorContext) {
    this.outbox = new Outbox(context.transport, context.logger);
    this.#hooks = new Hooks(context);
    this.#capacity = new WorkerCapacity(context.store, context.registry);
    this.#screening = new Screening(context);
    this.#loneTakes = new LoneTakes(context, this.#hooks);
  }

  async page({ until, timerKinds, onlyLanes, mayClaim }: DuePageQuery): Promise<PageResult> {
    const { store, leaseMs } = this.context;
    const limit = this.#pageSize;
    this.#pageSize = FIRST_PAGE;
    for (const [lane, queue] of this.#blockedLanes) if (!this.outbox.isBlocked(queue)) this.#blockedLanes.delete(lane);
    const skipLanes = [...this.#screening.unknownLanes, ...this.#blockedLanes.keys()];
    const askedAt = performance.now();
    const query = { until, limit, skipLanes, onlyLanes, timerKinds, leaseMs, claim: undefined };
    const taking =
      mayClaim && this.outbox.isEmpty ? this.#loneTakes.take(query, this.#capacity.slots) : store.driver.takeDue(query);
    const { jobs, claimed, now, next, timers } = await taking;
    store.clock.observe(now, askedAt);

    const moreAreDue = next !== null && next <= Math.min(now, until ?? now);
    const work: PageWork = { now, queued: 0, refused: 0, rows: 0, characters: 0, hooksMs: 0 };
    if (jobs.length > 0) {
      await this.#send(jobs, work, moreAreDue);
      this.#pageSize = nextPageSize(limit, work);
    } else if (claimed) await this.#capacity.refresh();
    const { queued, refused } = work;
    return {
      queued,
      refused,
      wasAnyDue: jobs.length > 0 || moreAreDue,
      blocked: this.#blockedLanes.size > 0,
      next,
      timers,
    };
  }

  /** The store's jobs are as large as a job can be. Where smaller ones suit the workers better, those take their place. */
  async #send(taken: TakenJob[], work: PageWork, moreAreDue: boolean): Promise<void> {
    const { store, leaseMs, localWorkers } = this.context;
    await this.#capacity.refresh();
    const demand = this.#capacity.demand(
      sumBy(taken, ({ ids }) => ids.length),
      moreAreDue,
    );
    const dueAt = new Map(taken.map(({ id, dueAt }) => [id, dueAt]));
    const packed: (JobToSend & { first: Row })[] = [];
    for await (const rows of rowsOfTaken(store, taken)) {
      this.#noteRead(rows, work);
      const packs = packTaken(await this.#screening.pass(rows, work, false), demand);
      for (const members of await allOf(packs.map((own) => this.#hooks.accept(own, work)))) {
        const [first] = members;
        if (!first) continue;
        const origin = defined(first.job);
        const job = { ...newJob(members, work.now), origin, dueAt: defined(dueAt.get(origin)) };
        // Under a backlog the rows are let go, since their job waits in the transport.
        packed.push({ job, first, rows: packed.length < localWorkers.slotsToOffer(job.queue) ? members : undefined });
      }
    }
    if (work.rows === 1 && packed[0]?.rows && !packed[0].first.features) this.#loneTakes.learn(packed[0].first);
    packed.sort((a, b) => byUrgency(a.first, b.first));
    const { jobs, writes } = replaceTaken(
      taken,
      packed.map(({ job }) => job),
      work.now + leaseMs,
    );
    if (writes.length > 0) await withRetries(briefRetries(), () => store.commit(writes));
    await this.#capacity.announce(jobs.map(({ queue }) => queue));
    const toSend = jobs.map((job, index) => ({ job, rows: packed[index]?.rows }));
    const others = this.outbox.isEmpty ? localWorkers.handOver(toSend, this.#capacity.slots) : jobs;
    if (others.length > 0) await this.outbox.send(others);
  }

  /** Also has the next page skip the lanes whose jobs cannot be sent. */
  #noteRead(rows: readonly Row[], work: PageWork): void {
    work.rows += rows.length;
    work.characters += sumBy(rows, sizeOf);
    if (this.outbox.isEmpty) return;
    for (const row of rows) {
      const { queue } = row.policy;
      if (this.outbox.isBlocked(queue))
        this.#blockedLanes.set(scheduledLaneOf(row), queue).set(resumedLaneOf(queue), queue);
    }
  }
}

/** Pages grow under a backlog, and shrink where hooks are slow or payloads are large. */
function nextPageSize(limit: number, { rows, characters, hooksMs }: PageWork): number {
  const load = Math.max(hooksMs / PAGE_MS, characters / PAGE_CHARACTERS);
  return Math.max(1, Math.floor(Math.min(limit * 8, load > 0 ? rows / load : Infinity, LARGEST_PAGE)));
}
