import { lacksClass } from '../definition/registry.ts';
import { limiterOf } from '../limits/limiter.ts';
import type { Host } from '../running/context.ts';
import { refuse } from '../running/refusal.ts';
import { laneOf } from '../state/lanes.ts';
import { type Row, UNKNOWN_TO_OPERATOR } from '../state/row.ts';
import { annotate } from '../state/transitions.ts';
import { BATCH_WRITES } from '../store/access.ts';
import { sizeOf } from '../store/read-budget.ts';
import { updateRow } from '../store/writes.ts';
import type { Job, Transport } from '../transport/contract.ts';
import { forgetJob } from '../transport/jobs.ts';
import { Survey } from '../transport/survey.ts';
import { detourOf, reportDetour } from '../windows/detours.ts';
import { applyDeploy } from './deploy.ts';
import { enqueueAll, isLimited, type Pack } from './enqueue.ts';
import { Hooks } from './hooks.ts';
import { Outbox } from './outbox.ts';

const FIRST_PAGE = 32;
/** A page takes several round trips in turn. In a busy process each of those is slow, and small pages would starve the workers. */
const LARGEST_PAGE = 4 * BATCH_WRITES;
/** A page should take no longer than this in hooks, to be sent well before its deadline. */
const PAGE_MS = 50;
const PAGE_CHARACTERS = 2_000_000;

export interface QueueingCounts {
  /** Sent to workers. */
  queued: number;
  /** Postponed, canceled or failed by their hook. */
  refused: number;
}

export interface PageResult extends QueueingCounts {
  /** Whether anything was due. */
  readonly found: boolean;
  /** Whether due work was left because earlier jobs of its queue are unsent. */
  readonly blocked: boolean;
  /** When the next scheduled operation falls due, if there is one. */
  readonly next: number | null;
  /** When the next alarm does. */
  readonly alarm: number | null;
}

/**
 * Moves due operations to the transport, a page at a time: commit them as queued, call their hooks,
 * commit the hooks' refusals, send. A fault at any step leaves entries by which recovery finds them.
 */
export class Queueing {
  readonly #hooks: Hooks;
  readonly #survey: Survey;
  readonly #unknownLanes = new Set<string>();
  /** Lanes of blocked queues that have come up in a scan, each with its queue. */
  readonly #blockedLanes = new Map<string, string>();
  readonly outbox: Outbox;
  #pageSize = FIRST_PAGE;
  /** Whether the stored schedules and limits are known to agree with the classes. */
  #isDeployed = false;

  constructor(
    private readonly host: Host,
    transport: Transport,
  ) {
    this.outbox = new Outbox(transport, host.runtime.logger);
    this.#hooks = new Hooks(host);
    this.#survey = new Survey(host.client);
  }

  async page(until?: number): Promise<PageResult> {
    const { client } = this.host;
    for (const [lane, queue] of this.#blockedLanes) if (!this.outbox.isBlocked(queue)) this.#blockedLanes.delete(lane);
    const skipLanes = [...this.#unknownLanes, ...this.#blockedLanes.keys()];
    const limit = this.#pageSize;
    this.#pageSize = FIRST_PAGE;
    const askedAt = performance.now();
    const { rows, now, next, alarm } = await client.store.due({ until, limit, skipLanes });
    client.clock.observe(now, askedAt);
    // With no alarm stored there is no schedule or limit, so an app that has none makes no call for them.
    if (!this.#isDeployed && alarm !== null) return this.applyDeploy().then(() => this.page(until));
    this.#isDeployed = true;
    const counts = { queued: 0, refused: 0 };
    if (rows.length === 0) return { ...counts, found: false, blocked: this.#blockedLanes.size > 0, next, alarm };

    const known = await this.#setAsideUnknown(this.#skipBlocked(rows));
    const due = await this.#takeDetours(known, now, counts);
    const jobs = await enqueueAll(this.host, this.#survey, due, rows.length >= limit);
    const leftSome = jobs.reduce((sum, { members }) => sum + members.length, 0) < due.length;
    const began = performance.now();
    const accepted = await Promise.all(jobs.map(({ job, members }) => this.#callHooks(job, members, now, counts)));
    const characters = rows.reduce((sum, row) => sum + sizeOf(row), 0);
    const load = Math.max((performance.now() - began) / PAGE_MS, characters / PAGE_CHARACTERS);
    this.#pageSize = Math.max(1, Math.floor(Math.min(limit * 8, rows.length / load, LARGEST_PAGE)));

    const sendable = accepted.filter(({ members }) => members.length > 0 && !isLimited(members[0] as Row));
    await Promise.all([
      this.outbox.send(sendable.map(({ job }) => job)),
      this.#admit(accepted.filter(({ members }) => members.some(isLimited))),
    ]);
    return { ...counts, found: true, blocked: this.#blockedLanes.size > 0, next: leftSome ? now : next, alarm };
  }

  async applyDeploy(): Promise<void> {
    await applyDeploy(this.host);
    this.#isDeployed = true;
  }

  #skipBlocked(rows: Row[]): Row[] {
    if (this.outbox.isEmpty) return rows;
    const isBlocked = (row: Row): boolean => this.outbox.isBlocked(row.policy.queue);
    for (const row of rows.filter(isBlocked)) this.#blockedLanes.set(laneOf(row), row.policy.queue);
    return rows.filter((row) => !isBlocked(row));
  }

  /** An old Operator in a rolling deploy. It cannot call these hooks, so it moves the rows out of its way. */
  async #setAsideUnknown(rows: Row[]): Promise<Row[]> {
    const { client, runtime } = this.host;
    const isKnown = (row: Row): boolean => runtime.registry.runnerOf(row.policy) !== undefined;
    const setAside = async (row: Row): Promise<void> => {
      const aside = annotate(row, { reason: UNKNOWN_TO_OPERATOR });
      if (!this.#unknownLanes.has(laneOf(aside))) {
        this.#unknownLanes.add(laneOf(aside));
        runtime.logger.warn({ operation: row.policy.name }, lacksClass('Operator', row.policy));
      }
      if (row.reason !== aside.reason) await client.commitUnlessLocked([updateRow(row, aside)]);
    };
    if (rows.every(isKnown)) return rows;
    await Promise.all(rows.filter((row) => !isKnown(row)).map(setAside));
    return rows.filter(isKnown);
  }

  /** Resolves to the rows that may start now. */
  async #takeDetours(rows: Row[], now: number, counts: QueueingCounts): Promise<Row[]> {
    const { client, runtime } = this.host;
    const detours = rows.map((row) => detourOf(row, now));
    if (!detours.some(Boolean)) return rows;
    const take = async (detour: Row | undefined, index: number): Promise<void> => {
      if (!detour || !(await client.commitUnlessLocked([updateRow(rows[index] as Row, detour)]))) return;
      counts.refused++;
      reportDetour(runtime, detour);
    };
    await Promise.all(detours.map(take));
    return rows.filter((_, index) => !detours[index]);
  }

  /** The limits send these in jobs of their own, as places come free. */
  async #admit(packs: Pack[]): Promise<void> {
    if (packs.length === 0) return;
    await limiterOf(this.host.runtime).admit(packs.flatMap(({ members }) => members));
    await this.host.client.commit(packs.map(({ job }) => forgetJob(job)));
  }

  /** Resolves to the job without the members that were refused. */
  async #callHooks(job: Job, members: Row[], dueBy: number, counts: QueueingCounts): Promise<Pack> {
    const { client, runtime } = this.host;
    const refusals = await this.#hooks.call(runtime.registry.require(job.name), members);
    const accepted = refusals.size === 0 ? members : members.filter((row) => !refusals.has(row));
    for (const row of accepted) runtime.events.emit('queued', row);
    counts.queued += accepted.length;
    counts.refused += refusals.size;
    if (refusals.size === 0) return { job, members };
    await Promise.all([...refusals].map(([row, ending]) => refuse(this.host, row, ending, dueBy)));
    if (accepted.length === 0) await client.commit([forgetJob(job)]);
    return { job: { ...job, ids: accepted.map((row) => row.id) }, members: accepted };
  }
}
