import { sumBy } from 'es-toolkit';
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
import type { FeatureService } from '../../ports/feature.ts';
import type { Entry, Transaction } from '../../ports/store.ts';
import type { Job } from '../../ports/transport.ts';
import type { FeatureContext } from '../feature.ts';
import { applyGroupEvents } from './apply-events.ts';
import { type GroupDecision, type GroupEvents, noEvents } from './group-decision.ts';
import { countsStarts, type GroupState, LIMIT } from './group-state.ts';
import { waitlistsWithChangedLimit } from './groups.ts';
import { letsOthersStart, type ReviewTask } from './released-permits.ts';

const CLOSE_MS = 400;
/** With this many permits out for each slot, the workers have enough to do. The limiter then sleeps as long as its batch took, so that the next is larger. */
const PERMITS_PER_SLOT_BEFORE_SLEEP = 4;
const LONGEST_SLEEP_MS = 200;

/** One thing that has happened in a group. */
interface Report {
  readonly waitlist: string;
  readonly sample?: Row;
  addTo(events: GroupEvents): unknown;
}

/**
 * Enforces the limits, in whichever process learns something about a group. A permit is given up only after its row has
 * been written, so a fault here can delay a waitlist but never lets too many run. The group's timer ends such a delay.
 */
export class Limiter implements FeatureService {
  readonly #work = new Pending();
  /** The ids of the operations that a caller in this process is waiting to run itself. */
  readonly #runHere = new Set<string>();
  readonly #wakeUps = new Map<string, NodeJS.Timeout>();
  readonly #reports: Batcher<Report, undefined>;
  readonly #stopper = new AbortController();
  #capacity: WorkerCapacity | undefined;

  readonly timers = {
    [LIMIT]: (entries: Entry[]): Promise<unknown> => Promise.all(entries.map(({ key }) => this.#review(key, false))),
  };

  readonly followUps = {
    review: (tasks: ReviewTask[]): Promise<unknown> => Promise.all(tasks.map(({ line }) => this.#review(line, true))),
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

  async admit(rows: readonly Row[], runsHere: boolean): Promise<void> {
    if (runsHere) for (const { id } of rows) this.#runHere.add(id);
    try {
      await Promise.all(rows.map((row) => this.#reportOn(row, (events) => events.arrivals.set(row.id, row))));
    } finally {
      if (runsHere) for (const { id } of rows) this.#runHere.delete(id);
    }
  }

  /** An ending that postpones its group frees a permit, so the group's pause must be stored first. */
  beforeEnding(row: Row, ending: Ending): Promise<void> | undefined {
    return ending.kind === 'postponed' && ending.group ? this.#pauseGroup(row, ending.until) : undefined;
  }

  afterCommit(transaction: Transaction): void {
    // The limiter's own transactions begin with a group's entry, and hold nothing new for it.
    if (transaction[0]?.kind === LIMIT) return;
    for (const write of transaction) {
      if (write.kind !== undefined || !write.before?.permit) continue;
      const { before, after } = write;
      const permit = write.before.permit;
      const isCounted = this.#countsStarts(before);
      const starts = isCounted && before.state === 'queued' && after?.state === 'running';
      const leaves = letsOthersStart(write);
      if (!starts && !leaves) continue;
      this.#reportOn(before, (events) => {
        if (starts || (isCounted && before.state === 'running')) events.started.push(permit);
        if (leaves && permit !== WAITLISTED) events.released.push(permit);
      }).catch(() => {});
    }
  }

  /** A group that waits for its rate would not see a limit that a deploy has changed until its existing timer fires. */
  async onOperatorStart(hasTimers: boolean): Promise<void> {
    if (!hasTimers) return;
    const changed = await waitlistsWithChangedLimit(this.context.registry, await this.context.connections.store());
    await Promise.all(changed.map((waitlist) => this.#review(waitlist, false)));
  }

  async onClockSetBack(now: number): Promise<void> {
    await rewindEntries<GroupState>(await this.context.connections.store(), LIMIT, now, (state) => ({
      ...state,
      checkAt: now,
      starts: state.starts.map(([first, last, count]) => [Math.min(first, now), Math.min(last, now), count]),
    }));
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
    const limit = this.context.registry.find(policy.name)?.policy.limit ?? policy.limit;
    return !!limit && countsStarts(limit);
  }

  /** Gives out whatever permits are free. With `verify`, the permits are first compared with the rows. */
  #review(waitlist: string, verify: boolean): Promise<void> {
    return this.#report({ waitlist, addTo: (events) => Object.assign(events, { verify: events.verify || verify }) });
  }

  #reportOn(row: Row, addTo: Report['addTo']): Promise<void> {
    return this.#report({ waitlist: defined(waitlistOf(row)), sample: row, addTo });
  }

  #report(report: Report): Promise<void> {
    return this.#work.add(this.#reports.add(report));
  }

  async #apply(reports: Report[]): Promise<void> {
    const began = performance.now();
    const byWaitlist = new Map<string, GroupEvents>();
    for (const { waitlist, sample, addTo } of reports) {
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
    const onApplied = (decisions: readonly GroupDecision[], jobs: Job[]): void => {
      permits += sumBy(decisions, ({ state }) => state.places.length);
      this.#afterApplied(decisions, jobs, store.clock.now());
    };
    await applyGroupEvents({ store, registry, leaseMs, capacity, runHere: this.#runHere, onApplied }, [
      ...byWaitlist.values(),
    ]);
    if (capacity.slots > 0 && permits > PERMITS_PER_SLOT_BEFORE_SLEEP * capacity.slots)
      await sleep(Math.min(performance.now() - began, LONGEST_SLEEP_MS), this.#stopper.signal);
  }

  #afterApplied(decisions: readonly GroupDecision[], jobs: Job[], now: number): void {
    const { connections, events } = this.context;
    if (jobs.length > 0) void this.#work.add(sendRecordedJobs(connections.transport(), jobs));
    for (const decision of decisions) {
      for (const row of decision.waiting) events.emit('waiting', row);
      this.#wakeIn(decision.events.waitlist, decision.wakeAt - now);
    }
  }

  /** Sets a timer in this process, because an Operator on a cron would fire the stored one late. The test kit's clock has no timers. */
  #wakeIn(waitlist: string, ms: number): void {
    clearTimeout(this.#wakeUps.get(waitlist));
    this.#wakeUps.delete(waitlist);
    if (ms > LONGEST_TIMER || this.context.isTestKit) return;
    const wake = (): void => {
      this.#wakeUps.delete(waitlist);
      this.#review(waitlist, false).catch(() => {});
    };
    this.#wakeUps.set(waitlist, setTimeout(wake, timerDelay(ms + 1)).unref());
  }
}
