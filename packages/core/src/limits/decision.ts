import { isEqual, sumBy } from 'es-toolkit';
import { defined } from '../base/errors.ts';
import type { Clock } from '../base/time/clock.ts';
import { HOUR } from '../base/time/duration.ts';
import { BATCH_WRITES } from '../commit/batching.ts';
import { LOCKED_PAUSE_MS } from '../commit/locks.ts';
import { NO_FEATURE_STATE } from '../model/feature-state.ts';
import type { BatchRule } from '../model/policy.ts';
import type { Row } from '../model/row.ts';
import { NONE } from '../model/row.ts';
import { awaitPermit } from '../model/transitions.ts';
import type { Entry, Write } from '../ports/store.ts';
import { deleteEntry, setTimer, updateRow } from '../ports/writes.ts';
import { cutIntoBatches, cutIntoPermits } from './choose.ts';
import { Front } from './front.ts';
import type { GroupIdentity, GroupState } from './group-state.ts';
import {
  freePermits,
  GROUP,
  isFull,
  keyOfLimit,
  needsPermits,
  nextState,
  ROWS_IN_A_ROUND,
  sharedLimitsOf,
  termOfHeldBack,
} from './group-state.ts';
import type { Member, Permit, PermitChange } from './permits.ts';
import { afterAllEnded, afterLastStarted, afterReading, countPermits, idsUnder, joinIds } from './permits.ts';
import { inTurn, readyAmong } from './ready.ts';
import type { Report } from './report.ts';
import { addStarts, forgetOldStarts, idleAt, nextPermitAt, startsLeft } from './usage.ts';

/** An ordered group that is blocked is looked at this often, and not once in each lease. */
const BLOCKED_MS = HOUR;

/** From this size on, runs are so quick that spreading a few operations over several permits gains nothing. */
const QUICK_SIZE = 50;

export interface DecisionContext {
  readonly clock: Pick<Clock, 'now'>;
  readonly leaseMs: number;
  /** The slots of all live workers. */
  readonly slots: number;
  /** How many operations of a class one permit may cover. */
  permitSize(name: string): number;
  /** Whether this process can queue the operation, which takes calling its hook. */
  mayQueue(row: Row, report: Report): boolean;
}

/**
 * Decides on one group, with no I/O. The constructor takes in the report. The caller then reads what `idsToCheck` and
 * `planFront` ask for, calls `check` and `grant`, and commits `writes` together with the jobs of `granted`.
 */
export class GroupDecision {
  readonly state: GroupState;
  /** The operations of each new permit, or of each batch. */
  granted: Row[][] = [];
  /** The rows that `writes` has made wait. */
  readonly waiting: Row[] = [];
  /** How many permits the shared limits allow it, and how many starts under each. */
  allowance: number;
  startsPerPermit = Infinity;
  /** How many starts this decision has noted. */
  startsNoted = 0;
  /** True until the lane is seen to be empty, or to be waiting for something other than a permit. */
  wantsMore = true;
  readonly #now: number;
  #hasChecked = false;
  #front: Front | undefined;
  #size = 1;
  #isQuick = false;
  /** Set if the first of an ordered group is not due, or has failed. Whatever changes that wakes the group. */
  #isBlocked = false;
  /** When this process is to look again at a lane that could not be served in full, and when an Operator must. */
  #resumeAt: number;
  #operatorAt = Infinity;

  constructor(
    readonly report: Report,
    readonly entry: Entry<GroupState> | undefined,
    identity: GroupIdentity,
    private readonly context: DecisionContext,
  ) {
    const now = context.clock.now();

    this.state = nextState(entry?.data, identity, report, now + context.leaseMs);
    this.#now = now;
    this.allowance = identity.shared ? 0 : Infinity;
    this.#resumeAt = report.isFrontLocked ? now + LOCKED_PAUSE_MS : Infinity;
    forgetOldStarts(this.state, now);
    if (report.ended.length + report.started.length > 0)
      this.#changePermits((permit) => {
        if (report.ended.includes(permit.job)) return afterAllEnded(permit);
        return report.started.includes(permit.job) ? afterLastStarted(permit) : undefined;
      });
  }

  /** The ids of the rows that `check` needs. Most often there are none. */
  get idsToCheck(): string[] {
    const { toCheck } = this.report;
    const { permits, checkAt } = this.state;
    const isAll = toCheck === 'all' || checkAt <= this.#now;
    return isAll || toCheck.length > 0
      ? permits.filter(({ job }) => isAll || toCheck.includes(job)).flatMap(idsUnder)
      : [];
  }

  /** Notes the starts that the rows show, and frees the permits under which nothing is queued or running any more. */
  check(members: ReadonlyMap<string, Member>): void {
    this.#hasChecked = true;
    this.#changePermits((permit) => afterReading(permit, members));
  }

  /** How many permits its own limit allows now. */
  get ownRoom(): number {
    if (this.report.isFrontLocked) return 0;
    const free = freePermits(this.state, this.#now, this.context.slots);
    return this.state.batch ? Math.min(free, Math.ceil(BATCH_WRITES / this.state.batch.size)) : free;
  }

  get room(): number {
    return Math.min(this.ownRoom, this.allowance);
  }

  /** `share` is about how many operations it may take, so that a round over many groups stays short. */
  planFront(share: number): Front {
    const { state, report, entry, room } = this;
    const startsForEach = Math.min(startsLeft(state, countPermits(state.permits)) / (room || 1), this.startsPerPermit);
    const wanted = Math.max(this.context.permitSize(state.lastClass ?? state.name), report.leastPermitSize);
    this.#isQuick = wanted >= QUICK_SIZE;
    // The entry lists the operations of all its permits, and must stay small.
    const permitsAtMost = Math.min(state.limit.concurrency ?? Infinity, state.permits.length + room);
    this.#size = Math.max(
      1,
      Math.floor(
        Math.min(wanted, startsForEach, this.#isQuick ? share : share / room, ROWS_IN_A_ROUND / permitsAtMost),
      ),
    );
    const dueBy = Math.min(this.#now, state.until ?? Infinity);
    // An operation that has left its permit may be scheduled again, and must not be overtaken before its wake-up is read.
    const mustScan =
      !entry ||
      this.#hasChecked ||
      report.hasScheduled ||
      (state.nextDue ?? Infinity) <= dueBy ||
      state.checkAt <= this.#now;
    const count = state.batch ? room * state.batch.size : Math.min(room * this.#size, Math.max(share, 1));
    // An operation may have left, and a group that is empty must not stay held back by a shared limit.
    const least = Number(report.toCheck === 'all' && !!state.heldBack);
    this.#front = new Front(report, Math.max(count, least), share, mustScan ? dueBy : undefined);
    return this.#front;
  }

  /** Whether `grant` needs no rows, because a batch has too few items and may still wait for more. */
  isFilling(front: Front): boolean {
    const { batch } = this.state;
    const startAt = batch ? (front.oldestIfFilling(batch.size) ?? -Infinity) + batch.wait : -Infinity;
    if (startAt <= this.#now) return false;
    [this.#resumeAt, this.wantsMore, front.hasMoreWaiting] = [startAt, false, true];
    return true;
  }

  /**
   * Gives permits to the front of the lane. `busySchedules` have a tick in the middle of a workflow.
   * Returns false if more of the lane must be read.
   */
  grant(front: Front, busySchedules: ReadonlySet<string>): boolean {
    const { state, report } = this;
    if (this.room === 0) {
      front.hasMoreWaiting ||= front.waiting.length + front.due.length + report.inline.length > 0;
      this.wantsMore = front.hasMoreWaiting;
      return true;
    }
    const found = inTurn(front, report, state.isOrdered);
    // An operation that has left a permit, and is back in the lane, must not keep that permit out while it runs under the next.
    const earlier = state.permits.length > 0 ? found.filter(({ queuedAt }) => queuedAt !== null) : NONE;
    if (earlier.length > 0) this.check(new Map(earlier.map((row) => [row.id, row])));

    const { room } = this;
    const mayQueue = (row: Row): boolean => this.context.mayQueue(row, report);
    const { ready, operatorAt } = readyAmong(found, { state, report, now: this.#now, busySchedules, mayQueue });
    this.#operatorAt = operatorAt;
    const hasMore = front.hasMoreWaiting || front.hasMoreDue;
    if (ready.length < found.length && !state.isOrdered && front.hasMoreWaiting && !report.needsLookahead) {
      report.needsLookahead = true;
      return false;
    }
    if (state.batch) this.#grantBatches(ready, state.batch, front);
    else if (!this.#switchesSharedLimits(ready[0])) {
      const size = this.#isQuick ? this.#size : Math.min(this.#size, Math.ceil(ready.length / room));
      this.granted = cutIntoPermits(ready, { room, size });
    }
    this.wantsMore = this.granted.length === room || (hasMore && this.granted.length > 0);
    if (hasMore && this.granted.length > 0) this.resumeNow();
    this.#isBlocked = !!state.isOrdered && found.length > 0 && ready.length === 0;
    front.hasMoreWaiting ||= sumBy(this.granted, ({ length }) => length) < found.length;
    state.lastClass = this.granted.at(-1)?.[0]?.policy.name ?? state.lastClass;
    return true;
  }

  /** Call it for each of `granted`, once its job is known. A batch that is under no limit needs no permit. */
  addPermit(rows: readonly Row[], job: string, now: number): void {
    const { state } = this;
    if (!needsPermits(state)) return;
    const { solo, schedule } = defined(rows[0]).features ?? NO_FEATURE_STATE;
    const [queued, unstarted] = [joinIds(rows.map(({ id }) => id)), state.batch ? 1 : rows.length];
    state.permits = [...state.permits, { job, since: now, queued, running: '', unstarted, schedule: solo && schedule }];
  }

  /** Has this process look at the lane again at once, if it has room. */
  resumeNow(): void {
    this.#resumeAt = this.#now;
  }

  /** When this process is to look at the lane again, even if no operation ends. */
  get wakeAt(): number {
    // Whoever saw the entry as full has dropped its wake-up, and that work may have come after the lane was read.
    if (this.entry && isFull(this.entry.data) && !isFull(this.state)) return this.#now;
    return this.#movesAt;
  }

  /** All writes but those of the granted rows. The group's entry is among them, so two decisions on it cannot both apply. */
  writes(): Write[] {
    const { state, entry, report } = this;
    const front = this.#front;
    if (state.checkAt <= this.#now) state.checkAt = this.#now + this.context.leaseMs;
    if (front?.dueBy !== undefined) state.nextDue = front.hasMoreDue ? front.dueBy : front.nextDue;

    const at = this.#timerAt();
    const write =
      at < Infinity
        ? setTimer({ kind: GROUP, key: report.lane, at, data: state }, entry)
        : entry && deleteEntry(entry, entry);
    const terms = (state.heldBack || entry?.data.heldBack) && {
      before: termOfHeldBack(report.lane, entry?.data),
      after: termOfHeldBack(report.lane, write?.after && state),
    };
    const writes: Write[] = write ? [terms ? Object.assign(write, { terms }) : write] : [];
    const others = [...(front?.due ?? NONE), ...report.inline];
    const granted = new Set(others.length > 0 ? this.granted.flat() : NONE);
    for (const row of others) {
      if (granted.has(row)) continue;
      const code = report.inline.includes(row) ? 'hooked' : row.reasonCode === 'resumed' ? 'resumed' : 'permit';
      this.waiting.push(awaitPermit(row, code));
      writes.push(updateRow(row, defined(this.waiting.at(-1))));
    }
    return writes;
  }

  get #movesAt(): number {
    const hasRoom = freePermits(this.state, this.#now, this.context.slots) > 0;
    return hasRoom ? this.#resumeAt : nextPermitAt(this.state, this.#now);
  }

  #changePermits(changeOf: (permit: Permit) => PermitChange | undefined): void {
    const permits: Permit[] = [];
    let starts = 0;
    for (const permit of this.state.permits) {
      const change = changeOf(permit) ?? { permit, starts: 0 };
      if (change.permit) permits.push(change.permit);
      starts += change.starts;
    }
    this.state.permits = permits;
    this.startsNoted += starts;
    addStarts(this.state, starts, this.context.clock.now());
  }

  /** The operations of an ordered group can differ in their other limits. No permit is out, so the group can take on those of its first. */
  #switchesSharedLimits(first: Row | undefined): boolean {
    if (!first || !this.state.isOrdered || !(first.policy.shared || this.state.shared)) return false;
    const shared = sharedLimitsOf(first);
    if (isEqual(shared?.map(keyOfLimit), this.state.shared?.map(keyOfLimit))) return false;
    this.state.shared = shared;
    this.resumeNow();
    return true;
  }

  #grantBatches(rows: readonly Row[], { size, wait }: BatchRule, front: Front): void {
    const { complete, rest } = cutIntoBatches(rows, size);
    // With rows that are unread, the rest may yet fill a batch.
    const isWhole = !front.hasMoreWaiting && !front.hasMoreDue;
    const restAt = rest[0] && isWhole ? rest[0].shouldRunAt + wait : Infinity;
    const startsRest = rest.length > 0 && (restAt <= this.#now || (front.isTruncated && complete.length === 0));
    this.granted = [...complete, ...(startsRest ? [rest] : [])].slice(0, this.room);
    if (this.granted.length < complete.length + Number(startsRest)) this.resumeNow();
    else if (!startsRest) this.#resumeAt = restAt;
  }

  /** When an Operator must next look at the group. Infinity if it needs no entry any more. */
  #timerAt(): number {
    const { state } = this;
    const hasWaiting = this.#front?.hasMoreWaiting ?? true;
    const at = Math.min(hasWaiting ? this.#movesAt : Infinity, this.#operatorAt, state.nextDue ?? Infinity);
    if (this.#isBlocked && state.permits.length === 0) return Math.min(at, this.#now + BLOCKED_MS);
    // A permit that is out can be lost in a crash, and so can the look that this process is about to take.
    const needsCheck =
      state.permits.length > 0 || (hasWaiting && this.#movesAt === Infinity) || this.wakeAt <= this.#now;
    return Math.min(at, needsCheck ? state.checkAt : hasWaiting ? Infinity : idleAt(state, this.#now));
  }
}
