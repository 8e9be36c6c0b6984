import type { Host } from '../running/context.ts';
import { laneOf, type Row, UNKNOWN_TO_OPERATOR } from '../state/row.ts';
import { annotate, type Ending, end, enqueue, isQueuedIn } from '../state/transitions.ts';
import { BATCH_WRITES } from '../store/client.ts';
import { updateRow } from '../store/writes.ts';
import type { Job, Transport } from '../transport/contract.ts';
import { forgetJob, newJob, recordJob } from '../transport/jobs.ts';
import { Hooks } from './hooks.ts';
import { Outbox } from './outbox.ts';
import { pack } from './packing.ts';
import { Survey } from './survey.ts';

const FIRST_PAGE = 32;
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
    const { rows, now, next } = await client.store.due({ until, limit, skipLanes });
    client.clock.observe(now, askedAt);
    const counts = { queued: 0, refused: 0 };
    if (rows.length === 0) return { ...counts, found: false, blocked: this.#blockedLanes.size > 0, next };

    const jobs = await this.#enqueue(await this.#setAsideUnknown(this.#skipBlocked(rows)), rows.length >= limit);
    const began = performance.now();
    const accepted = await Promise.all(jobs.map(({ job, members }) => this.#callHooks(job, members, now, counts)));
    const characters = rows.reduce((sum, row) => sum + row.payload.length, 0);
    const load = Math.max((performance.now() - began) / PAGE_MS, characters / PAGE_CHARACTERS);
    this.#pageSize = Math.max(1, Math.floor(Math.min(limit * 8, rows.length / load, BATCH_WRITES)));

    await this.outbox.send(accepted.filter((job) => job.ids.length > 0));
    return { ...counts, found: true, blocked: this.#blockedLanes.size > 0, next };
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
    const isKnown = (row: Row): boolean => runtime.registry.find(row.policy.name) !== undefined;
    const setAside = async (row: Row): Promise<void> => {
      const aside = annotate(row, { reason: UNKNOWN_TO_OPERATOR });
      if (!this.#unknownLanes.has(laneOf(aside))) {
        this.#unknownLanes.add(laneOf(aside));
        const { name } = row.policy;
        runtime.logger.warn(
          { operation: name },
          `This Operator has no class named ${name}, and leaves those operations to one that has.`,
        );
      }
      if (row.reason !== aside.reason) await client.commit([updateRow(row, aside)]);
    };
    if (rows.every(isKnown)) return rows;
    await Promise.all(rows.filter((row) => !isKnown(row)).map(setAside));
    return rows.filter(isKnown);
  }

  /** A job and its members are one group. If it loses a race, what is still due comes with the next page. */
  async #enqueue(rows: Row[], moreAreDue: boolean): Promise<{ job: Job; members: Row[] }[]> {
    const { client, runtime } = this.host;
    await this.#survey.refresh();
    const packs = pack(rows, this.#survey.demand(rows.length, moreAreDue));
    await this.#survey.announce(packs.map(([first]) => (first as Row).policy.queue));
    const now = client.clock.now();
    const attempts = packs.map(async (due) => {
      const job = newJob(
        (due[0] as Row).policy,
        due.map((row) => row.id),
        now,
      );
      const writes = due.map((row) => updateRow(row, enqueue(row, job.id, now)));
      const won = await client.commit([...writes, recordJob(job, now + runtime.settings.lease)]);
      return won ? [{ job, members: writes.map((write) => write.after as Row) }] : [];
    });
    return (await Promise.all(attempts)).flat();
  }

  /** Resolves to the job without the members that were refused. */
  async #callHooks(job: Job, members: Row[], dueBy: number, counts: QueueingCounts): Promise<Job> {
    const { client, runtime } = this.host;
    const refusals = await this.#hooks.call(runtime.registry.require(job.name), members);
    const accepted = refusals.size === 0 ? members : members.filter((row) => !refusals.has(row));
    for (const row of accepted) runtime.events.emit('queued', row);
    counts.queued += accepted.length;
    counts.refused += refusals.size;
    if (refusals.size === 0) return job;
    await Promise.all([...refusals].map(([row, ending]) => this.#refuse(row, ending, dueBy)));
    if (accepted.length === 0) await client.commit([forgetJob(job)]);
    return { ...job, ids: accepted.map((row) => row.id) };
  }

  async #refuse(queued: Row, ending: Ending, dueBy: number): Promise<void> {
    const { client, runtime } = this.host;
    const refused = await client.amend(queued, (row) => {
      if (!isQueuedIn(row, queued.job as string)) return undefined;
      const next = end(row, ending, client.clock.now());
      // One put back for "now" or earlier would come up again in the same pass, without end.
      return next.state === 'scheduled' ? { ...next, shouldRunAt: Math.max(next.shouldRunAt, dueBy + 1) } : next;
    });
    if (refused) runtime.events.ended(refused, ending);
  }
}
