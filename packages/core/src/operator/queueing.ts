import { partition, sumBy } from 'es-toolkit';
import { performance } from '../base/async/node-timers.ts';
import { defined } from '../base/errors.ts';
import { BATCH_WRITES } from '../commit/batching.ts';
import { briefRetries, withRetries } from '../commit/retries.ts';
import { recordHookRefusal } from '../execution/record.ts';
import { WorkerCapacity } from '../jobs/capacity.ts';
import { forgetJob, newJob, type QueuedJob, recordJob } from '../jobs/job-entries.ts';
import { Outbox } from '../jobs/outbox.ts';
import { byUrgency } from '../jobs/packing.ts';
import type { Ending } from '../model/endings.ts';
import { scheduledLaneOf } from '../model/lanes.ts';
import { idIn, type Row, waitlistOf } from '../model/row.ts';
import { runsAlone } from '../model/waitlists.ts';
import { sizeOf } from '../ports/read-budget.ts';
import type { DuePage, TakenJob } from '../ports/store.ts';
import type { Job } from '../ports/transport.ts';
import type { OperatorContext } from './context.ts';
import { commitAsQueued } from './enqueue.ts';
import { Hooks } from './hooks.ts';
import { Screening } from './screening.ts';
import { gatherBatches, joinWaitlists, waitlistOfItem } from './taken-batches.ts';
import { packTaken, replaceTaken, rowsOfTaken } from './taken-jobs.ts';
import { WaitlistRotation } from './waitlist-rotation.ts';

const FIRST_PAGE = 32;
/** Small pages would starve the workers in a busy process, and a larger one would hold up a Redis for too long. */
const LARGEST_PAGE = 2 * BATCH_WRITES;
/** The hooks of a page should take no longer than this, so that its jobs are sent well before their deadline. */
const PAGE_MS = 50;
const PAGE_CHARACTERS = 2_000_000;
const RESUMED_PAGE = 500;

export interface QueueingCounts {
  /** Queued, whether they were sent to workers or put on a waitlist. */
  queued: number;
  /** Postponed, canceled or failed by their hook, or by a feature. */
  refused: number;
}

export interface PageResult extends QueueingCounts, Pick<DuePage, 'next' | 'nextTimer'> {
  /** Whether anything was due. */
  readonly wasAnyDue: boolean;
  /** Whether due work was left because earlier jobs of its queue are unsent. */
  readonly blocked: boolean;
}

/** What is gathered while one page is worked through. */
interface PageWork extends QueueingCounts {
  /** The store's time when it found the page. */
  readonly now: number;
  readonly moreAreDue: boolean;
  /** The size of the batches among its rows, if it has any. */
  batchSize?: number;
  rows: number;
  characters: number;
  hooksMs: number;
}

/**
 * Moves due operations to the transport, a page at a time: have them queued in the store, call their hooks, commit the
 * hooks' refusals, and send. After a fault at any step, recovery finds the operations by the entries of their jobs.
 *
 * A page has two parts. _Taken_ rows have been queued by the store, and most rows are. _Listed_ rows are only named by it,
 * and are queued by a commit: those that must first join a waitlist, those that are resumed, and those that an Operator has set aside.
 */
export class Queueing {
  readonly outbox: Outbox;
  readonly #hooks: Hooks;
  readonly #capacity: WorkerCapacity;
  readonly #screening: Screening;
  readonly #rotation: WaitlistRotation;
  /** The lanes of queues whose jobs cannot be sent, each with its queue. */
  readonly #blockedLanes = new Map<string, string>();
  #pageSize = FIRST_PAGE;
  #hadBacklog = false;

  constructor(private readonly context: OperatorContext) {
    this.outbox = new Outbox(context.transport, context.logger);
    this.#hooks = new Hooks(context);
    this.#capacity = new WorkerCapacity(context.store, context.registry);
    this.#screening = new Screening(context);
    this.#rotation = new WaitlistRotation(context.store);
  }

  async page(until?: number): Promise<PageResult> {
    const limit = this.#pageSize;
    this.#pageSize = FIRST_PAGE;
    const { jobs, listed, now, next, nextTimer } = await this.#takeDue(until, limit);
    const upTo = Math.min(now, until ?? now);
    const moreAreDue = next !== null && next <= upTo;
    const work = newPageWork(now, moreAreDue);
    const hasRows = jobs.length + listed.length > 0;
    if (hasRows) await this.#capacity.refresh();
    if (jobs.length > 0) await this.#sendTaken(jobs, work);
    const leftSome = listed.length > 0 && !(await this.#queueListed(listed, upTo, work));
    if (this.#hadBacklog && !moreAreDue) await this.context.features.afterBacklog();
    this.#hadBacklog = moreAreDue;
    if (hasRows) this.#pageSize = nextPageSize(limit, work);
    const { queued, refused } = work;
    return {
      queued,
      refused,
      wasAnyDue: hasRows || moreAreDue,
      blocked: this.#blockedLanes.size > 0,
      next: leftSome ? now : next,
      nextTimer,
    };
  }

  /** Queues a page of the resumed operations whose classes are known here, and nothing else. Resolves to whether it left any. */
  async queueResumed(): Promise<boolean> {
    const { store, registry } = this.context;
    const references = await store.driver.resumed(RESUMED_PAGE);
    if (references.length === 0) return false;
    const [rows] = await Promise.all([store.readToRun(references.map(idIn)), this.#capacity.refresh()]);
    const known = rows.filter((row): row is Row => row?.state === 'scheduled' && !!registry.classFor(row.policy));
    const work = newPageWork(store.clock.now(), false);
    const hasQueuedAll = await this.#queueRows(known, work);
    return !hasQueuedAll || (work.queued > 0 && (rows.length < references.length || rows.length === RESUMED_PAGE));
  }

  async #takeDue(until: number | undefined, limit: number): Promise<DuePage> {
    const { store, timerKinds, leaseMs } = this.context;
    for (const [lane, queue] of this.#blockedLanes) if (!this.outbox.isBlocked(queue)) this.#blockedLanes.delete(lane);
    const skipLanes = [...this.#screening.unknownLanes, ...this.#blockedLanes.keys()];
    const askedAt = performance.now();
    const page = await store.driver.takeDue({ until, limit, skipLanes, timerKinds, leaseMs });
    store.clock.observe(page.now, askedAt);
    return page;
  }

  /** The store's jobs are as large as a job can be. Where smaller ones suit the workers better, those take their place. */
  async #sendTaken(taken: TakenJob[], work: PageWork): Promise<void> {
    const { store, leaseMs } = this.context;
    const demand = this.#capacity.demand(
      sumBy(taken, ({ ids }) => ids.length),
      work.moreAreDue,
    );
    const dueAt = new Map(taken.map(({ id, dueAt }) => [id, dueAt]));
    const packed: { job: Job; first: Row }[] = [];
    const items: Row[] = [];
    for await (const rows of rowsOfTaken(store, taken)) {
      this.#noteRead(rows, work);
      const others = this.#withoutItems(await this.#screening.pass(rows, work), items, work);
      const jobs = packTaken(others, demand).map((members): QueuedJob => {
        const origin = defined(members[0]?.job);
        return { job: { ...newJob(members, work.now), origin, dueAt: defined(dueAt.get(origin)) }, members };
      });
      for (const { job, members } of await this.#callHooks(jobs, work))
        if (members[0]) packed.push({ job, first: members[0] });
    }
    const inOrder = packed.sort((a, b) => byUrgency(a.first, b.first)).map(({ job }) => job);
    const { jobs, writes } = replaceTaken(taken, inOrder, work.now + leaseMs);
    const batches = gatherBatches(items, this.context.registry, work.now);
    const gathering = batches.rest.size > 0 ? [await joinWaitlists(this.context, batches.rest)] : [];
    jobs.push(...batches.jobs);
    writes.push(...batches.jobs.map((job) => recordJob(job, work.now + leaseMs)));
    if (writes.length > 0) await withRetries(briefRetries(), () => store.commit(writes));
    await this.#capacity.announce(jobs.map(({ queue }) => queue));
    await Promise.all([this.outbox.send(jobs), gathering.length > 0 && this.#handOver(gathering, work)]);
  }

  /** Gives the rows that are not items of a batch, and adds those that are to `items`. Such a class has no hook. */
  #withoutItems(rows: Row[], items: Row[], work: PageWork): Row[] {
    const { registry, events } = this.context;
    if (!registry.hasBatches) return rows;
    return rows.filter((row) => {
      const batch = registry.find(row.policy.name)?.policy.batch;
      if (!batch || runsAlone(row)) return true;
      items.push(row);
      events.emit('queued', row);
      work.queued++;
      work.batchSize = batch.size;
      return false;
    });
  }

  /** Resolves to whether no row was left for the next page. */
  async #queueListed(references: string[], upTo: number, work: PageWork): Promise<boolean> {
    const { store } = this.context;
    const isDue = (row: Row | undefined): row is Row => row?.state === 'scheduled' && row.shouldRunAt <= upTo;
    const ids = references.map(idIn);
    const read = await store.readToRun(ids);
    const rows = read.filter(isDue);
    if (work.moreAreDue || read.length < ids.length)
      rows.push(...(await this.#rotation.dueOfOthers(rows, upTo)).filter(isDue));
    return (await this.#queueRows(rows, work)) && read.length === ids.length;
  }

  /** For rows that are scheduled and due. Resolves to false if some lost a race. */
  async #queueRows(rows: Row[], work: PageWork): Promise<boolean> {
    this.#noteRead(rows, work);
    const unblocked = rows.filter(({ policy }) => !this.outbox.isBlocked(policy.queue));
    const due = await this.#screening.pass(unblocked, work);
    const jobs = await commitAsQueued(this.context, this.#capacity, due);
    await this.#sendListed(await this.#callHooks(jobs, work), work);
    return sumBy(jobs, ({ members }) => members.length) === due.length;
  }

  /** Also has the next page skip the lanes whose jobs cannot be sent. */
  #noteRead(rows: readonly Row[], work: PageWork): void {
    work.rows += rows.length;
    work.characters += sumBy(rows, sizeOf);
    if (this.outbox.isEmpty) return;
    for (const row of rows)
      if (this.outbox.isBlocked(row.policy.queue)) this.#blockedLanes.set(scheduledLaneOf(row), row.policy.queue);
  }

  /** Resolves to the jobs without the members that their hook refused. Asynchronous schemas are awaited together. */
  async #callHooks(jobs: QueuedJob[], work: PageWork): Promise<QueuedJob[]> {
    const { registry } = this.context;
    const began = performance.now();
    const refusals = await Promise.all(
      jobs.map(({ job, members }) => this.#hooks.call(registry.require(job.name), members)),
    );
    work.hooksMs += performance.now() - began;
    return Promise.all(jobs.map((job, index) => this.#dropRefused(job, defined(refusals[index]), work)));
  }

  async #dropRefused({ job, members }: QueuedJob, refusals: Map<Row, Ending>, work: PageWork): Promise<QueuedJob> {
    const accepted = refusals.size === 0 ? members : members.filter((row) => !refusals.has(row));
    for (const row of accepted) this.context.events.emit('queued', row);
    work.queued += accepted.length;
    work.refused += refusals.size;
    if (refusals.size === 0) return { job, members };
    await Promise.all([...refusals].map(([row, ending]) => recordHookRefusal(this.context, row, ending, work.now)));
    return { job: { ...job, ids: accepted.map((row) => row.id) }, members: accepted };
  }

  async #sendListed(jobs: QueuedJob[], work: PageWork): Promise<void> {
    const { registry } = this.context;
    const [unlisted, dropped] = partition(jobs, ({ members: [first] }) => !!first && waitlistOf(first) === undefined);
    const [ofItems, free] = partition(unlisted, ({ members }) => members.every((row) => waitlistOfItem(row, registry)));
    if (ofItems.length > 0) {
      const items = ofItems.flatMap(({ members }) =>
        members.map((row) => [row, defined(waitlistOfItem(row, registry))] as const),
      );
      dropped.push(
        await joinWaitlists(this.context, new Map(items)),
        ...ofItems.map(({ job }) => ({ job, members: [] })),
      );
    }
    await Promise.all([
      this.outbox.send(free.map(({ job }) => job)),
      dropped.length > 0 && this.#handOver(dropped, work),
    ]);
  }

  /** Operations with a waitlist are not sent from here. A feature takes them over, and their present jobs are dropped. */
  async #handOver(jobs: QueuedJob[], { moreAreDue }: PageWork): Promise<void> {
    const { store, features } = this.context;
    await features.admit(
      jobs.flatMap(({ members }) => members),
      moreAreDue ? 'more are due' : 'all that is due',
    );
    await store.commit(jobs.map(({ job }) => forgetJob(job)));
  }
}

function newPageWork(now: number, moreAreDue: boolean): PageWork {
  return { now, moreAreDue, queued: 0, refused: 0, rows: 0, characters: 0, hooksMs: 0 };
}

/** Pages grow under a backlog, and shrink where hooks are slow or payloads are large. A page of whole batches leaves no item to wait. */
function nextPageSize(limit: number, { rows, characters, hooksMs, batchSize = 1 }: PageWork): number {
  const load = Math.max(hooksMs / PAGE_MS, characters / PAGE_CHARACTERS);
  const size = Math.max(1, Math.floor(Math.min(limit * 8, load > 0 ? rows / load : Infinity, LARGEST_PAGE)));
  return size > batchSize ? size - (size % batchSize) : size;
}
