import { partition, sumBy } from 'es-toolkit';
import { performance } from '../base/async/node-timers.ts';
import { defined } from '../base/errors.ts';
import { BATCH_WRITES } from '../commit/batching.ts';
import { lacksClass } from '../definition/registry.ts';
import { recordHookRefusal } from '../execution/record.ts';
import { WorkerCapacity } from '../jobs/capacity.ts';
import { forgetJob, type QueuedJob } from '../jobs/job-entries.ts';
import { Outbox } from '../jobs/outbox.ts';
import { laneOf } from '../model/lanes.ts';
import { type Row, UNKNOWN_TO_OPERATOR, waitlistOf } from '../model/row.ts';
import { annotate, refuse } from '../model/transitions.ts';
import { sizeOf } from '../ports/read-budget.ts';
import type { DuePage } from '../ports/store.ts';
import { updateRow } from '../ports/writes.ts';
import type { OperatorContext } from './context.ts';
import { commitAsQueued } from './enqueue.ts';
import { Hooks } from './hooks.ts';

const FIRST_PAGE = 32;
/** A page takes several round trips in turn. In a busy process each of those is slow, and small pages would starve the workers. */
const LARGEST_PAGE = 4 * BATCH_WRITES;
/** The hooks of a page should take no longer than this, so that its jobs are sent well before their deadline. */
const PAGE_MS = 50;
const PAGE_CHARACTERS = 2_000_000;

export interface QueueingCounts {
  /** Queued, whether they were sent to workers or put on a waitlist. */
  queued: number;
  /** Postponed, canceled or failed by their hook, or by a feature. */
  refused: number;
}

export interface PageResult extends QueueingCounts, Pick<DuePage, 'next' | 'nextTimer'> {
  /** Whether anything was due. */
  readonly found: boolean;
  /** Whether due work was left because earlier jobs of its queue are unsent. */
  readonly blocked: boolean;
}

/**
 * Moves due operations to the transport, a page at a time: commit them as queued, call their hooks, commit the hooks'
 * refusals, and send. After a fault at any step, recovery finds the operations by the entries of their jobs.
 */
export class Queueing {
  readonly outbox: Outbox;
  readonly #hooks: Hooks;
  readonly #capacity: WorkerCapacity;
  /** The lanes of operations whose class this Operator lacks. */
  readonly #unknownLanes = new Set<string>();
  /** The lanes of queues whose jobs cannot be sent, each with its queue. */
  readonly #blockedLanes = new Map<string, string>();
  #pageSize = FIRST_PAGE;

  constructor(private readonly context: OperatorContext) {
    this.outbox = new Outbox(context.transport, context.logger);
    this.#hooks = new Hooks(context);
    this.#capacity = new WorkerCapacity(context.store);
  }

  async page(until?: number): Promise<PageResult> {
    const limit = this.#pageSize;
    this.#pageSize = FIRST_PAGE;
    const { rows, now, next, nextTimer } = await this.#readDue(until, limit);
    const counts = { queued: 0, refused: 0 };
    if (rows.length === 0) return { ...counts, found: false, blocked: this.#blockedLanes.size > 0, next, nextTimer };

    const known = await this.#setAsideUnknown(this.#skipBlocked(rows));
    const due = await this.#askFeatures(known, now, counts);
    const jobs = await commitAsQueued(this.context, this.#capacity, due, rows.length >= limit);
    const hooksBegan = performance.now();
    const accepted = await Promise.all(jobs.map((job) => this.#callHooks(job, now, counts)));
    this.#pageSize = nextPageSize(limit, rows, performance.now() - hooksBegan);
    await this.#send(accepted.filter(({ members }) => members.length > 0));

    const leftSome = sumBy(jobs, ({ members }) => members.length) < due.length;
    return { ...counts, found: true, blocked: this.#blockedLanes.size > 0, next: leftSome ? now : next, nextTimer };
  }

  async #readDue(until: number | undefined, limit: number): Promise<DuePage> {
    const { store, timerKinds } = this.context;
    for (const [lane, queue] of this.#blockedLanes) if (!this.outbox.isBlocked(queue)) this.#blockedLanes.delete(lane);
    const skipLanes = [...this.#unknownLanes, ...this.#blockedLanes.keys()];
    const askedAt = performance.now();
    const page = await store.driver.due({ until, limit, skipLanes, timerKinds });
    store.clock.observe(page.now, askedAt);
    return page;
  }

  #skipBlocked(rows: Row[]): Row[] {
    if (this.outbox.isEmpty) return rows;
    const [blocked, others] = partition(rows, (row) => this.outbox.isBlocked(row.policy.queue));
    for (const row of blocked) this.#blockedLanes.set(laneOf(row), row.policy.queue);
    return others;
  }

  /** An old Operator in a rolling deploy cannot call the hooks of new classes. It moves their rows to lanes that it skips. */
  async #setAsideUnknown(rows: Row[]): Promise<Row[]> {
    const { store, registry, logger } = this.context;
    const isKnown = (row: Row): boolean => registry.classFor(row.policy) !== undefined;
    const setAside = async (row: Row): Promise<void> => {
      const aside = annotate(row, { reason: UNKNOWN_TO_OPERATOR });
      if (!this.#unknownLanes.has(laneOf(aside))) {
        this.#unknownLanes.add(laneOf(aside));
        logger.warn({ operation: row.policy.name }, lacksClass('Operator', row.policy));
      }
      if (row.reason !== aside.reason) await store.commitUnlessLocked([updateRow(row, aside)]);
    };
    if (rows.every(isKnown)) return rows;
    const [known, unknown] = partition(rows, isKnown);
    await Promise.all(unknown.map(setAside));
    return known;
  }

  /** Commits the endings of the rows whose start a feature refuses. Resolves to the other rows. */
  async #askFeatures(rows: Row[], now: number, counts: QueueingCounts): Promise<Row[]> {
    const { store, features, events } = this.context;
    const refusals = rows.map((row) => features.refuseStart(row, now));
    if (!refusals.some(Boolean)) return rows;
    const commitRefusal = async (row: Row, index: number): Promise<void> => {
      const refusal = refusals[index];
      const refused = refusal && refuse(row, refusal, now, now);
      if (!refused || !(await store.commitUnlessLocked([updateRow(row, refused)]))) return;
      counts.refused++;
      events.ended(refused, refusal);
    };
    await Promise.all(rows.map(commitRefusal));
    return rows.filter((_, index) => !refusals[index]);
  }

  /** Resolves to the job without the members that their hook refused. */
  async #callHooks({ job, members }: QueuedJob, passTime: number, counts: QueueingCounts): Promise<QueuedJob> {
    const { store, registry, events } = this.context;
    const refusals = await this.#hooks.call(registry.require(job.name), members);
    const accepted = refusals.size === 0 ? members : members.filter((row) => !refusals.has(row));
    for (const row of accepted) events.emit('queued', row);
    counts.queued += accepted.length;
    counts.refused += refusals.size;
    if (refusals.size === 0) return { job, members };
    await Promise.all([...refusals].map(([row, ending]) => recordHookRefusal(this.context, row, ending, passTime)));
    if (accepted.length === 0) await store.commit([forgetJob(job)]);
    return { job: { ...job, ids: accepted.map((row) => row.id) }, members: accepted };
  }

  /** Operations with a waitlist are not sent from here. A feature takes them over, and their present jobs are dropped. */
  async #send(jobs: QueuedJob[]): Promise<void> {
    const { store, features } = this.context;
    const [waitlisted, free] = partition(jobs, ({ members }) => waitlistOf(defined(members[0])) !== undefined);
    const handOver = async (): Promise<void> => {
      await features.admit(
        waitlisted.flatMap(({ members }) => members),
        false,
      );
      await store.commit(waitlisted.map(({ job }) => forgetJob(job)));
    };
    await Promise.all([this.outbox.send(free.map(({ job }) => job)), waitlisted.length > 0 && handOver()]);
  }
}

/** Pages grow under a backlog, and shrink where hooks are slow or payloads are large. */
function nextPageSize(limit: number, rows: readonly Row[], hooksMs: number): number {
  const load = Math.max(hooksMs / PAGE_MS, sumBy(rows, sizeOf) / PAGE_CHARACTERS);
  return Math.max(1, Math.floor(Math.min(limit * 8, rows.length / load, LARGEST_PAGE)));
}
