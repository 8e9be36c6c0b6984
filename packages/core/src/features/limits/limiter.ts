import { groupBy, isEqual, sumBy, uniq } from 'es-toolkit';
import { Batcher } from '../../base/async/batcher.ts';
import { clearTimeout, performance, setTimeout } from '../../base/async/node-timers.ts';
import { Pending } from '../../base/async/pending.ts';
import { LONGEST_TIMER, sleep, timerDelay, within } from '../../base/async/waiting.ts';
import { defined } from '../../base/errors.ts';
import { type Moment, timeOf } from '../../base/time/when.ts';
import { BATCH_WRITES } from '../../commit/batching.ts';
import { rewindEntries } from '../../commit/timer-entries.ts';
import { WorkerCapacity } from '../../jobs/capacity.ts';
import { sendRecordedJobs } from '../../jobs/job-entries.ts';
import type { Ending } from '../../model/endings.ts';
import { WAITLISTED } from '../../model/feature-state.ts';
import { type Row, waitlistOf } from '../../model/row.ts';
import { isSameRun } from '../../model/transitions.ts';
import type { Arrival, FeatureService } from '../../ports/feature.ts';
import type { Entry, Transaction } from '../../ports/store.ts';
import type { Job } from '../../ports/transport.ts';
import type { FeatureContext } from '../feature.ts';
import type { LimiterContext } from './apply-events.ts';
import { applyGroupEvents } from './apply-events.ts';
import { type GroupDecision, type GroupEvents, noEvents } from './group-decision.ts';
import type { LimitIdentity } from './group-state.ts';
import { countsStarts, type GroupState, keyOfLimit, LIMIT } from './group-state.ts';
import { groupsInUse } from './groups.ts';
import { numbersOfClass } from './numbers.ts';
import type { ChangeTask } from './overrides.ts';
import { namesWithOverrides } from './overrides.ts';
import { givesUpTurn, letsOthersStart, type ReviewTask } from './released-permits.ts';
import type { SharedState } from './shared-limits.ts';
import { SHARED_LIMIT, type SharedDecision } from './shared-limits.ts';
import { rewindStarts } from './usage.ts';

const CLOSE_MS = 400;
/** With this many permits out for each slot, the workers have enough to do. The limiter then sleeps as long as its batch took, so that the next is larger. */
const PERMITS_PER_SLOT_BEFORE_SLEEP = 4;
const LONGEST_SLEEP_MS = 200;

/** No more waitlists than this are remembered as waiting for the end of a backlog. The others go by their timers. */
const MOST_FILLING = 10_000;
const MOST_TIMERS = 10_000;

/** One thing that has happened on a waitlist. With no `addTo`, `key` is that of a shared limit, which may have room. */
interface Report {
  readonly key: string;
  readonly sample?: Row;
  addTo?(events: GroupEvents): unknown;
}

/**
 * Enforces the limits, in whichever process learns something about a group. A permit is given up only after its row has
 * been written, so a fault here can delay a waitlist but never lets too many run. The group's timer ends such a delay.
 */
export class Limiter implements FeatureService {
  readonly #work = new Pending();
  /** The waitlists whose batches are kept filling while this process's Operator has a backlog. */
  readonly #filling = new Set<string>();
  readonly #wakeUps = new Map<string, NodeJS.Timeout>();
  readonly #reports: Batcher<Report, undefined>;
  readonly #stopper = new AbortController();
  #capacity: WorkerCapacity | undefined;
  /** The limits that have overrides, as last read. */
  #overridden: readonly string[] = [];

  readonly timers = {
    [LIMIT]: (entries: Entry[]): Promise<unknown> => Promise.all(entries.map(({ key }) => this.#review(key, false))),
    [SHARED_LIMIT]: (entries: Entry[]): Promise<unknown> =>
      Promise.all(entries.map(({ key }) => this.#report({ key }))),
  };

  readonly followUps = {
    review: (tasks: ReviewTask[]): Promise<unknown> => Promise.all(tasks.map(({ line }) => this.#review(line, true))),
    'limit changed': (tasks: ChangeTask[]): Promise<unknown> => {
      const changed = new Set(tasks.map(keyOfLimit));
      return this.#reviewGroups(
        (own) => changed.has(keyOfLimit(own)) || changed.has(keyOfLimit({ name: own.name, group: null })),
      );
    },
  };

  constructor(private readonly context: FeatureContext) {
    this.#reports = new Batcher({
      inFlight: 1,
      isEager: context.isTestKit,
      // The larger a batch, the more of a group's events share one write of its entry.
      weigh: () => 1 / (4 * BATCH_WRITES),
      send: (reports) => this.#apply(reports).then(() => []),
    });
  }

  async admit(rows: readonly Row[], arrival: Arrival): Promise<void> {
    const arrive = ([key, own]: [string, Row[]]): Promise<void> => {
      const isBatch = !!own[0]?.policy.batch;
      if (isBatch && arrival === 'more are due' && this.#filling.size < MOST_FILLING) this.#filling.add(key);
      const addTo = (events: GroupEvents): void => {
        for (const row of own) events.arrivals.set(row.id, row);
        if (arrival === 'runs here') events.runHere = new Set([...(events.runHere ?? []), ...own.map(({ id }) => id)]);
        else events.moreAreDue = arrival === 'more are due';
      };
      return this.#report({ key, sample: own[0], addTo });
    };
    await Promise.all(Object.entries(groupBy(rows, (row) => defined(waitlistOf(row)))).map(arrive));
  }

  afterBacklog(): Promise<unknown> {
    const keys = [...this.#filling];
    this.#filling.clear();
    return Promise.all(
      keys.map((key) => this.#report({ key, addTo: (events) => Object.assign(events, { moreAreDue: false }) })),
    );
  }

  /** An ending that postpones its group frees a permit, so the group's pause must be stored first. */
  beforeEnding(row: Row, ending: Ending): Promise<void> | undefined {
    return ending.kind === 'postponed' && ending.group ? this.#pauseGroup(row, ending.until) : undefined;
  }

  afterCommit(transaction: Transaction): void {
    // The limiter's own transactions begin with a group's entry, and hold nothing new for it.
    if (transaction[0]?.kind === LIMIT) return;
    for (const write of transaction) {
      if (write.kind !== undefined || !write.before || waitlistOf(write.before) === undefined) continue;
      const { before, after } = write;
      const { permit } = before;
      const starts = !!permit && before.state === 'queued' && after?.state === 'running' && this.#countsStarts(before);
      const leaves = letsOthersStart(write);
      if (!starts && !leaves && !givesUpTurn(write)) continue;
      this.#reportOn(before, (events) => {
        if (!permit || permit === WAITLISTED) return;
        if (starts || before.state === 'running') events.started.push(permit);
        if (leaves) events.released.push(permit);
      }).catch(() => {});
    }
  }

  /** A group that waits for its rate would not see a limit that a deploy has changed until its existing timer fires. */
  async onOperatorStart(hasTimers: boolean): Promise<void> {
    if (hasTimers) await this.#reviewGroups((own) => !isEqual(numbersOfClass(this.context.registry, own), own.limit));
  }

  async onClockSetBack(now: number): Promise<void> {
    const store = await this.context.connections.store();
    await rewindEntries<GroupState>(store, LIMIT, now, (state) => ({
      ...rewindStarts(state, now),
      checkAt: now,
      fillsUntil: undefined,
    }));
    await rewindEntries<SharedState>(store, SHARED_LIMIT, now, (state) => rewindStarts(state, now));
  }

  idle(): Promise<void> {
    return this.#work.settled();
  }

  async stop(): Promise<void> {
    this.#stopper.abort();
  }

  async close(): Promise<void> {
    await within(CLOSE_MS, this.idle());
    for (const timer of this.#wakeUps.values()) clearTimeout(timer);
  }

  async #pauseGroup(row: Row, until: Moment): Promise<void> {
    const store = await this.context.connections.store();
    // An attempt that has lost its claim must not pause the group.
    if (row.state === 'running' && !isSameRun(await store.readOne(row.id), row)) return;
    const time = timeOf(until, store.clock.now());
    await this.#reportOn(row, (events) => {
      events.pauseUntil = Math.max(events.pauseUntil, time);
    });
  }

  #countsStarts({ policy }: Row): boolean {
    const { name = policy.name } = policy.limit ?? {};
    const { registry } = this.context;
    if (!policy.limit) return false;
    const limits = [
      ...(policy.shared && !policy.limit.order ? [] : [{ ...policy.limit, name }]),
      ...(policy.shared ?? []),
    ];
    if (limits.some((limit) => this.#overridden.includes(limit.name))) return true;
    return countsStarts(limits.map((limit) => numbersOfClass(registry, { name: limit.name, limit })));
  }

  async #reviewGroups(isWanted: (group: LimitIdentity) => boolean): Promise<void> {
    const wanted: Report[] = [];
    const reportAll = (): Promise<unknown> => Promise.all(wanted.splice(0).map((report) => this.#report(report)));
    for await (const { kind, key, state } of groupsInUse(await this.context.connections.store())) {
      if (isWanted(state)) wanted.push(kind === LIMIT ? { key, addTo: () => {} } : { key });
      if (wanted.length >= BATCH_WRITES) await reportAll();
    }
    await reportAll();
  }

  /** Gives out whatever permits are free. With `verify`, the permits are first compared with the rows. */
  #review(waitlist: string, verify: boolean): Promise<void> {
    return this.#report({
      key: waitlist,
      addTo: (events) => Object.assign(events, { verify: events.verify || verify }),
    });
  }

  #reportOn(row: Row, addTo: Report['addTo']): Promise<void> {
    return this.#report({ key: defined(waitlistOf(row)), sample: row, addTo });
  }

  #report(report: Report): Promise<void> {
    return this.#work.add(this.#reports.add(report));
  }

  async #apply(reports: Report[]): Promise<void> {
    const began = performance.now();
    const byWaitlist = new Map<string, GroupEvents>();
    const sharedKeys = uniq(reports.filter(({ addTo }) => !addTo).map(({ key }) => key));
    for (const { key: waitlist, sample, addTo } of reports) {
      if (!addTo) continue;
      const events = byWaitlist.get(waitlist) ?? noEvents(waitlist);
      byWaitlist.set(waitlist, events);
      events.sample ??= sample;
      addTo(events);
    }
    const { connections, registry, leaseMs } = this.context;
    const store = await connections.store();
    await registry.discover();
    this.#capacity ??= new WorkerCapacity(store, this.context.registry);
    const capacity = this.#capacity;
    let permits = 0;
    const onApplied: LimiterContext['onApplied'] = (waitlists, limits, jobs) => {
      permits += sumBy(waitlists, ({ state }) => state.places.length);
      this.#afterApplied(waitlists, limits, jobs, store.clock.now());
    };
    const overridden = await namesWithOverrides(store);
    this.#overridden = overridden;
    await applyGroupEvents(
      { store, registry, leaseMs, capacity, overridden, onApplied },
      [...byWaitlist.values()],
      sharedKeys,
    );
    if (capacity.slots > 0 && permits > PERMITS_PER_SLOT_BEFORE_SLEEP * capacity.slots)
      await sleep(Math.min(performance.now() - began, LONGEST_SLEEP_MS), this.#stopper.signal);
  }

  #afterApplied(
    waitlists: readonly GroupDecision[],
    limits: readonly SharedDecision[],
    jobs: Job[],
    now: number,
  ): void {
    const { connections, events } = this.context;
    if (jobs.length > 0) void this.#work.add(sendRecordedJobs(connections.transport(), jobs));
    for (const {
      waiting,
      wakeAt,
      events: { waitlist: key },
    } of waitlists) {
      for (const row of waiting) events.emit('waiting', row);
      this.#reportIn(key, { key, addTo: () => {} }, wakeAt - now);
    }
    for (const { key, wakeAt } of limits) this.#reportIn(`shared ${key}`, { key }, wakeAt - now);
  }

  /**
   * Sets a timer in this process, because an Operator on a cron would fire the stored one late. Past a number they are left to
   * the Operator, so that memory does not grow with the groups. The test kit's clock has no timers.
   */
  #reportIn(name: string, report: Report, ms: number): void {
    clearTimeout(this.#wakeUps.get(name));
    this.#wakeUps.delete(name);
    const wake = (): void => {
      this.#wakeUps.delete(name);
      this.#report(report).catch(() => {});
    };
    if (this.context.isTestKit || ms > LONGEST_TIMER || this.#wakeUps.size >= MOST_TIMERS) return;
    if (ms <= 0) wake();
    else this.#wakeUps.set(name, setTimeout(wake, timerDelay(ms + 1)).unref());
  }
}
