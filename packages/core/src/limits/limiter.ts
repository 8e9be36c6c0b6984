/**
 * Limits: how many operations of a group may run at once, or start in a span of time, and in what order. Batches gather the same way.
 *
 * An operation waits in its group's lane. A _decision_ reads the group's entry and the front of its lane, and in one commit queues
 * some operations in a job and notes their permit in the entry. Any process decides that learns something about a group: an Operator
 * from a wake-up or a timer, and a worker whose slot is done with a permit. A permit is given up only after its rows have been
 * written, so a fault can delay a group, until its timer compares the permits with the rows, and never lets too many run.
 */

import { chunk } from 'es-toolkit';
import type { Service } from '../base/async/app-lifetime.ts';
import { Batcher } from '../base/async/batcher.ts';
import { clearTimeout, setTimeout } from '../base/async/node-timers.ts';
import { Pending } from '../base/async/pending.ts';
import { LONGEST_TIMER, timerDelay, within } from '../base/async/waiting.ts';
import { defined } from '../base/errors.ts';
import type { Moment } from '../base/time/when.ts';
import { timeOf } from '../base/time/when.ts';
import { BATCH_WRITES } from '../commit/batching.ts';
import type { Connections } from '../commit/connections.ts';
import type { Events } from '../commit/events.ts';
import type { Registry } from '../definition/registry.ts';
import { WorkerCapacity } from '../jobs/capacity.ts';
import type { Row } from '../model/row.ts';
import { groupLaneOf } from '../model/row.ts';
import { isSameRun } from '../model/transitions.ts';
import type { GroupDecision } from './decision.ts';
import { countsStarts } from './group-state.ts';
import { numbersOfClass } from './numbers.ts';
import { namesWithOverrides } from './overrides.ts';
import { recallQueued } from './recall.ts';
import { type Report, Reports } from './report.ts';
import type { QueuedPermits, RoundContext } from './rounds.ts';
import { decideOn } from './rounds.ts';
import type { SharedDecision } from './shared-limits.ts';

const CLOSE_MS = 400;
const MOST_TIMERS = 10_000;

/** How many reports are decided on at a time. Most of a larger number only show that their groups are full. */
const REPORTS_AT_ONCE = BATCH_WRITES;

/** What a process that can call hooks adds. Without it, permits are only freed, and Operators are left to give them out. */
export interface PermitSender extends Pick<RoundContext, 'permitSize' | 'mayQueue'> {
  /** What it has done so far. */
  readonly counts: { readonly queued: number; readonly refused: number };
  pack(permits: readonly Row[][], capacity: WorkerCapacity, moreAreDue: boolean): Row[][][];
  /** Calls the hooks, and sends the jobs. */
  send(jobs: QueuedPermits[]): Promise<void>;
}

const NO_SENDER: PermitSender = {
  counts: { queued: 0, refused: 0 },
  permitSize: () => 1,
  mayQueue: () => false,
  pack: () => [],
  send: async () => {},
};

export interface LimiterDependencies {
  readonly connections: Connections;
  readonly registry: Registry;
  readonly events: Events;
  readonly leaseMs: number;
  /** The test kit's clock has no timers. */
  readonly isTestKit: boolean;
}

/** Gathers what one app learns about groups, and decides on them in rounds. */
export class Limiter implements Service {
  sender = NO_SENDER;
  /** Set once an Operator of this app has connected, which has checked that it can call every hook. */
  isOperating = false;
  readonly #work = new Pending();
  readonly #changes: Batcher<(reports: Reports) => void, undefined>;
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #pausing: string[] = [];
  #capacity: WorkerCapacity | undefined;
  /** The limits that have overrides, as last read. */
  #overridden: readonly string[] = [];

  constructor(private readonly dependencies: LimiterDependencies) {
    this.#changes = new Batcher({
      inFlight: 1,
      isEager: dependencies.isTestKit,
      // All that has gathered during a round goes into the next, so that the news of one group shares one write of its entry.
      weigh: () => 0,
      send: (changes) => this.#decide(changes).then(() => []),
    });
  }

  /** Resolves once the group has been decided on, with what `add` has put into its report. */
  report(lane: string, add: (report: Report) => unknown): Promise<void> {
    return this.change((reports) => add(reports.of(lane)));
  }

  /** The same for any number of groups and shared limits. */
  change(add: (reports: Reports) => unknown): Promise<void> {
    return this.#work.add(this.#changes.add(add));
  }

  /** Has the permit of a row's job compared with the rows, or all of its group's if it names none. It never rejects, since the group's timer does the same. */
  async check(row: Row): Promise<void> {
    const lane = groupLaneOf(row);
    if (lane !== undefined) await this.report(lane, (report) => report.check(row.job ?? undefined)).catch(() => {});
  }

  /** Whether a start can change how many permits are free. If it cannot, reporting it would be a write for nothing. */
  countsStarts({ policy }: Row): boolean {
    if (!policy.limit) return false;
    const { name = policy.name, concurrency, rate } = policy.limit;
    const limits = [
      ...(policy.shared && !policy.limit.order ? [] : [{ name, concurrency, rate }]),
      ...(policy.shared ?? []),
    ];
    if (limits.some((limit) => this.#overridden.includes(limit.name))) return true;
    return countsStarts(limits.map((limit) => numbersOfClass(this.dependencies.registry, { name: limit.name, limit })));
  }

  /** For `postpone({ group: true })`. The ending frees a permit, so the pause must be stored before the ending is. */
  async pauseGroup(row: Row, until: Moment): Promise<void> {
    const lane = defined(groupLaneOf(row));
    this.#pausing.push(lane);
    try {
      const store = await this.dependencies.connections.store();
      // An attempt that has lost its claim must not pause the group.
      if (row.state === 'running' && !isSameRun(await store.readOne(row.id), row)) return;
      const time = timeOf(until, store.clock.now());
      await this.report(lane, (report) =>
        Object.assign(report, { sample: row, pauseUntil: Math.max(report.pauseUntil, time) }),
      );
      await recallQueued(store, row, this.dependencies.events);
      await this.report(lane, (report) => report.check());
    } finally {
      this.#pausing.splice(this.#pausing.indexOf(lane), 1);
    }
  }

  /** Whether this process is storing a pause of the row's group, which then need not wait for that to take effect here. */
  isPausing(row: Row): boolean {
    return this.#pausing.length > 0 && this.#pausing.includes(groupLaneOf(row) ?? '');
  }

  /** Resolves once all that was reported has been decided on, and its jobs are sent. */
  idle(): Promise<void> {
    return this.#work.settled();
  }

  async close(): Promise<void> {
    await within(CLOSE_MS, this.idle());
    for (const timer of this.#timers.values()) clearTimeout(timer);
  }

  async #decide(changes: ((reports: Reports) => void)[]): Promise<void> {
    const reports = new Reports();
    for (const change of changes) change(reports);
    const { connections, registry, leaseMs } = this.dependencies;
    const store = await connections.store();
    await registry.discover();
    this.#capacity ??= new WorkerCapacity(store, registry);
    const [capacity, { sender }] = [this.#capacity, this];
    const [overridden] = await Promise.all([namesWithOverrides(store), capacity.refresh()]);
    this.#overridden = overridden;
    const context: RoundContext = {
      store,
      registry,
      leaseMs,
      capacity,
      overridden,
      clock: store.clock,
      slots: capacity.slots,
      permitSize: (name) => sender.permitSize(name),
      mayQueue: (row, report) => sender.mayQueue(row, report),
      pack: (permits, moreAreDue) => sender.pack(permits, capacity, moreAreDue),
      onApplied: (decisions, limits, jobs) => this.#afterApplied(decisions, limits, jobs, store.clock.now()),
    };
    const limits = [...reports.limits];
    const parts = chunk([...reports.groups.values()], REPORTS_AT_ONCE);
    do await decideOn(context, parts.shift() ?? [], limits.splice(0));
    while (parts.length > 0);
  }

  #afterApplied(
    decisions: readonly GroupDecision[],
    limits: readonly SharedDecision[],
    jobs: QueuedPermits[],
    now: number,
  ): void {
    if (jobs.length > 0) void this.#work.add(this.sender.send(jobs));
    for (const { waiting, wakeAt, report } of decisions) {
      for (const row of waiting) this.dependencies.events.emit('waiting', row);
      const { lane, until } = report;
      this.#changeIn(lane, wakeAt - now, (reports) => reports.of(lane, until));
    }
    for (const { key, wakeAt } of limits)
      this.#changeIn(`shared ${key}`, wakeAt - now, (reports) => reports.limits.add(key));
  }

  /**
   * Sets a timer in this process, because an Operator on a cron would fire the stored one late. Past a number they are left to
   * the Operator, so that memory does not grow with the groups.
   */
  #changeIn(name: string, ms: number, change: (reports: Reports) => unknown): void {
    clearTimeout(this.#timers.get(name));
    this.#timers.delete(name);
    const fire = (): void => {
      this.#timers.delete(name);
      this.change(change).catch(() => {});
    };
    if (ms <= 0) fire();
    else if (ms <= LONGEST_TIMER && !this.dependencies.isTestKit && this.#timers.size < MOST_TIMERS)
      this.#timers.set(name, setTimeout(fire, timerDelay(ms + 1)).unref());
  }
}
