import { groupBy, isEqual, partition } from 'es-toolkit';
import { defined } from '../../base/errors.ts';
import { HOUR } from '../../base/time/duration.ts';
import { BATCH_WRITES } from '../../commit/batching.ts';
import { LOCKED_PAUSE_MS } from '../../commit/locks.ts';
import { cutIntoBatches } from '../../jobs/packing.ts';
import { NO_FEATURE_STATE, WAITLISTED } from '../../model/feature-state.ts';
import { newToken } from '../../model/ids.ts';
import type { BatchRule } from '../../model/policy.ts';
import type { Row } from '../../model/row.ts';
import type { TermRange } from '../../model/terms.ts';
import { endOfOrder, idInTerm, markOfTerm, waitlistFront } from '../../model/terms.ts';
import { joinWaitlist } from '../../model/transitions.ts';
import { holdsSchedule, holdsTurn, runsAlone } from '../../model/waitlists.ts';
import type { Entry, Write } from '../../ports/store.ts';
import { deleteEntry, setTimer, updateRow } from '../../ports/writes.ts';
import type { Permit } from './group-state.ts';
import {
  freePermits,
  type GroupIdentity,
  type GroupState,
  keyOfLimit,
  LIMIT,
  sharedLimitsOf,
  termOfHeldBack,
} from './group-state.ts';
import { addStarts, forgetOldStarts, idleAt, nextPermitAt } from './usage.ts';

/** When an operation at the front is excluded by one that has a permit, this many more of the waitlist are read to get past it. */
const LOOKAHEAD = 200;

/** What is known to have happened in one group since its entry was last written. */
export interface GroupEvents {
  readonly waitlist: string;
  /** One of the group's operations, for a group that has no entry yet. */
  sample?: Row;
  /** By id, the operations that were queued and whose hooks have been called. */
  readonly arrivals: Map<string, Row>;
  /** The ids of permits whose operations have started. */
  readonly started: string[];
  /** The ids of permits that were given up. */
  readonly released: string[];
  pauseUntil: number;
  /** The ids of arrivals that a caller will run itself, in the job that they are in. */
  runHere?: Set<string>;
  /** Set by the latest news of whether an Operator has more to come. */
  moreAreDue?: boolean;
  /** Whether to compare the permits with the rows now. */
  verify: boolean;
  /** Set by an earlier try that found that the first row's schedule already holds a permit. */
  needsLookahead?: boolean;
  /** Set by an earlier try that found the front of the waitlist locked. */
  isFrontLocked?: boolean;
}

export function noEvents(waitlist: string): GroupEvents {
  return { waitlist, arrivals: new Map(), started: [], released: [], pauseUntil: 0, verify: false };
}

/** What `verify` needs of the row behind a permit. */
interface PermitHolder {
  readonly permit: string | null | undefined;
  readonly isQueued: boolean;
  /** The whole row, only if it is to go back to the waitlist. */
  readonly toRecall: Row | undefined;
}

/** A waitlist's batches are filled for this long after an Operator last said that it has more to come. */
const FILL_MS = 1000;
/** An ordered group that is blocked is looked at this often, and not once in each lease. */
const BLOCKED_MS = HOUR;

/**
 * Decides on one waitlist, with no I/O. The constructor takes in the events. The caller then reads what `idsToVerify` and
 * `frontRange` ask for, passes that to `verify` and `grant`, and commits `writes`.
 */
export class GroupDecision {
  readonly state: GroupState;
  /** The rows to be sent, each with the id of its permit. A batch that is under no limit needs none. */
  readonly granted = new Map<Row, string | null>();
  /** Those of `granted` that are to be sent as batches. */
  batches: Row[][] = [];
  /** The rows that `writes` has put on the waitlist. */
  waiting: Row[] = [];
  /** How many permits the shared limits allow it. */
  allowance: number;
  /** How many starts this decision has noted. */
  startsNoted = 0;
  /** True until the waitlist is seen to be empty, or to be waiting for something other than a permit. */
  wantsMore = true;
  /** The schedules at the front that have a tick in the middle of a workflow. The caller fills it before `grant`. */
  readonly schedulesUnderWay = new Set<string>();
  readonly #recalled: Row[] = [];
  /** True until the waitlist is seen to be empty. */
  #hasWaiting = true;
  /** Set if the first of an ordered group is not due, or has failed. Whatever changes that is reported to the waitlist. */
  #isBlocked = false;
  /** When to look again at a waitlist that could not be served in full. */
  #resumeAt: number;

  constructor(
    readonly events: GroupEvents,
    readonly entry: Entry<GroupState> | undefined,
    identity: GroupIdentity,
    private readonly now: number,
    private readonly verifyEvery: number,
    private readonly slots: number,
  ) {
    const {
      places = [],
      starts = [],
      pausedUntil = 0,
      checkAt = now + verifyEvery,
      heldBack,
      fillsUntil,
    } = entry?.data ?? {};
    const { name, group, limit, ofSchedule, isCommon, isOrdered, shared, batch } = identity;
    this.state = {
      name,
      group,
      limit,
      ofSchedule,
      isCommon,
      isOrdered,
      shared,
      batch,
      places,
      starts,
      checkAt,
      heldBack,
      pausedUntil: Math.max(pausedUntil, events.pauseUntil),
      fillsUntil: events.moreAreDue === undefined ? fillsUntil : events.moreAreDue && batch ? now + FILL_MS : undefined,
    };
    this.allowance = shared ? 0 : Infinity;
    forgetOldStarts(this.state, now);
    if (events.started.length > 0) this.#noteStarts(new Set(events.started), now);
    // Each item of a batch gives up the same permit, which is free only once the rows show that all have.
    if (events.released.length > 0 && !batch) this.#free(new Set(events.released));
    this.#resumeAt = events.isFrontLocked ? now + LOCKED_PAUSE_MS : Infinity;
  }

  /** Arrivals at a waitlist that is held back only join it. Its shared limit comes back to it when that has room. */
  get needsSharedLimits(): boolean {
    const { state, events, entry } = this;
    const onlyJoin = !!state.heldBack && events.arrivals.size > 0 && !events.runHere && events.pauseUntil === 0;
    return !!state.shared && !(onlyJoin && this.startsNoted === 0 && state.places.length === entry?.data.places.length);
  }

  /** The ids of the rows that `verify` needs. It is empty unless verifying is due. */
  get idsToVerify(): string[] {
    return this.#permitsToVerify.flatMap(([, ids]) => ids.split('\n'));
  }

  holderOf(row: Row | undefined): PermitHolder {
    const isQueued = row?.state === 'queued';
    return { permit: row?.permit, isQueued, toRecall: isQueued && this.now < this.state.pausedUntil ? row : undefined };
  }

  /** Frees the permits that no row has any more. During a pause, it also recalls what was sent and has not started. */
  verify(holders: readonly PermitHolder[], readAt: number): void {
    const byPermit = groupBy(holders, ({ permit }) => permit ?? '');
    const [started, freed] = [new Set<string>(), new Set<string>()];
    for (const [permitId] of this.#permitsToVerify) {
      const own = byPermit[permitId] ?? [];
      const toRecall = own.flatMap((holder) => holder.toRecall ?? []);
      if (own.length === 0 || own.some(({ isQueued }) => !isQueued)) started.add(permitId);
      if (toRecall.length < own.length) continue;
      this.#recalled.push(...toRecall);
      freed.add(permitId);
    }
    this.#noteStarts(started, readAt);
    this.#free(freed);
  }

  /** How many permits its own limit allows now. */
  get ownRoom(): number {
    if (this.events.isFrontLocked) return 0;
    const free = freePermits(this.state, this.now, this.slots);
    return this.state.batch ? Math.min(free, Math.ceil(BATCH_WRITES / this.state.batch.size)) : free;
  }

  /** The terms of the front of the waitlist, as far as `grant` may need it. Undefined if no permit is free. */
  get frontRange(): TermRange | undefined {
    const [{ waitlist, needsLookahead }, free] = [this.events, this.#room];
    if (free === 0) return undefined;
    if (this.state.isOrdered) return endOfOrder(waitlist, 'first');
    return waitlistFront(waitlist, free * (this.state.batch?.size ?? 1) + (needsLookahead ? LOOKAHEAD : 0));
  }

  /** The ids of the rows that `grant` needs. A batch that is still filling needs none, and then `grant` is not called. */
  idsToRead(terms: readonly string[]): string[] | undefined {
    const { batch } = this.state;
    if (!batch || terms.length === 0 || terms.length >= batch.size) return terms.map(idInTerm);
    const startAt = this.#partialBatchAt(terms.map((term) => markOfTerm(term).at));
    if (startAt <= this.now || [...this.events.arrivals.values()].some((row) => this.#isAlone(row)))
      return terms.map(idInTerm);
    [this.#resumeAt, this.wantsMore] = [startAt, false];
    return undefined;
  }

  /**
   * Gives permits to the front of the waitlist. Returns false if the front is out of date and must be read again.
   * `isTruncated` says that the read's limit in bytes stopped it early.
   */
  grant(front: readonly (Row | undefined)[], isTruncated: boolean): boolean {
    if (isTruncated && front.length === 0) return false;
    if (isTruncated) this.#resumeAt = this.now;
    const { isOrdered, batch } = this.state;
    if (!front.every((row): row is Row => (isOrdered ? holdsTurn(row) : row?.permit === WAITLISTED))) return false;
    this.#hasWaiting = front.length > 0;
    this.#isBlocked = !!isOrdered && !!front[0] && !front[0].permit;
    const room = this.#room;
    const used = batch ? this.#grantBatches(front, batch, isTruncated) : this.#grantEach(front);
    this.wantsMore = used === room;
    return used !== undefined;
  }

  /** When the waitlist may move even if no operation ends. */
  get wakeAt(): number {
    return freePermits(this.state, this.now, this.slots) > 0 ? this.#resumeAt : nextPermitAt(this.state, this.now);
  }

  /** Has the waitlist looked at again at once. */
  resumeNow(): void {
    this.#resumeAt = this.now;
  }

  /** All writes but those of the granted rows. The waitlist's entry is among them, so two decisions on it cannot both apply. */
  writes(): Write[] {
    const { state, now, entry } = this;
    const { waitlist: key } = this.events;
    if (state.checkAt <= now) state.checkAt = now + this.verifyEvery;
    const ungranted = [...this.events.arrivals.values(), ...this.#recalled].filter((row) => !this.granted.has(row));
    const rows = ungranted.map((row) => updateRow(row, joinWaitlist(row)));
    this.waiting = rows.map(({ after }) => defined(after));
    const at = this.#timerAt();
    const write =
      at < Infinity ? setTimer({ kind: LIMIT, key, at, data: state }, entry) : entry && deleteEntry(entry, entry);
    if (!write) return rows;
    const terms = (state.heldBack || entry?.data.heldBack) && {
      before: termOfHeldBack(key, entry?.data),
      after: termOfHeldBack(key, write.after && state),
    };
    return [terms ? { ...write, terms } : write, ...rows];
  }

  get #room(): number {
    return Math.min(this.ownRoom, this.allowance);
  }

  get #permitsToVerify(): readonly Permit[] {
    const { events, state } = this;
    if (events.verify || events.pauseUntil > 0 || state.checkAt <= this.now) return state.places;
    return state.batch ? state.places.filter(([id]) => events.released.includes(id)) : [];
  }

  /** A row whose hook has not been called yet is not. Whoever calls the hook reports its arrival. */
  #isReady(row: Row): boolean {
    return row.permit === WAITLISTED && (row.state === 'waiting' || this.events.arrivals.has(row.id));
  }

  #isAlone(row: Row): boolean {
    return runsAlone(row) || !!this.events.runHere?.has(row.id);
  }

  /** Gives how many permits it has used, or undefined if more of the waitlist must be read. */
  #grantEach(front: readonly Row[]): number | undefined {
    const [room, permits] = [this.#room, [...this.state.places]];
    this.state.places = permits;
    for (const row of front) {
      // None may overtake a row that is not ready.
      if (this.granted.size === room || !this.#isReady(row) || this.#switchSharedLimits(row)) break;
      const { solo, schedule } = row.features ?? NO_FEATURE_STATE;
      const exclusiveWith = solo && schedule;
      const isHeld = (held: string): boolean =>
        permits.some((permit) => permit[3] === held) || (!holdsSchedule(row) && this.schedulesUnderWay.has(held));
      if (exclusiveWith && isHeld(exclusiveWith)) {
        if (this.events.needsLookahead) continue;
        this.events.needsLookahead = true;
        return undefined;
      }
      const permitId = newToken();
      permits.push(exclusiveWith ? [permitId, row.id, 0, exclusiveWith] : [permitId, row.id, 0]);
      this.granted.set(row, permitId);
    }
    return this.granted.size;
  }

  /** The operations of an ordered group can differ in their other limits. No permit is out, so the waitlist can take on those of its first. */
  #switchSharedLimits(first: Row): boolean {
    if (!this.state.isOrdered || !(first.policy.shared || this.state.shared)) return false;
    const shared = sharedLimitsOf(first);
    if (isEqual(shared?.map(keyOfLimit), this.state.shared?.map(keyOfLimit))) return false;
    this.state.shared = shared;
    this.resumeNow();
    return true;
  }

  #grantBatches(front: readonly Row[], { size }: BatchRule, isTruncated: boolean): number {
    const room = this.#room;
    const ready = front.filter((row) => this.#isReady(row));
    const [alone, others] = partition(ready, (row) => this.#isAlone(row));
    const { full, rest } = cutIntoBatches(others, size);
    // With rows that are unread or not ready, the rest may yet fill a batch.
    const isWhole = !isTruncated && front.length < room * size && ready.length === front.length;
    const restAt = isWhole ? this.#partialBatchAt(rest.map(({ shouldRunAt }) => shouldRunAt)) : Infinity;
    const startsRest = rest.length > 0 && (restAt <= this.now || (isTruncated && full.length === 0));
    this.batches = [...alone.map((row) => [row]), ...full, ...(startsRest ? [rest] : [])].slice(0, room);
    for (const batch of this.batches) {
      const permitId = this.state.shared ? newToken() : null;
      if (permitId) this.state.places = [...this.state.places, [permitId, batch.map(({ id }) => id).join('\n'), 0]];
      for (const row of batch) this.granted.set(row, permitId);
    }
    this.#hasWaiting = !isWhole || this.granted.size < front.length;
    const mayHaveMore = this.batches.length > 0 && (!isWhole || this.batches.length === room);
    if (this.#hasWaiting) this.#resumeAt = mayHaveMore ? this.now : restAt;
    return this.batches.length;
  }

  /** When a batch starts that is not full, and whose items fell due at these times. */
  #partialBatchAt(times: readonly number[]): number {
    const oldest = times.reduce((earliest, time) => Math.min(earliest, time), Infinity);
    return Math.max(oldest + defined(this.state.batch).wait, this.state.fillsUntil ?? 0);
  }

  #noteStarts(permitIds: ReadonlySet<string>, now: number): void {
    const before = this.startsNoted;
    this.state.places = this.state.places.map((permit) => {
      if (permit[2] === 1 || !permitIds.has(permit[0])) return permit;
      this.startsNoted++;
      const [permitId, operationIds, , ...exclusiveWith] = permit;
      return [permitId, operationIds, 1, ...exclusiveWith];
    });
    addStarts(this.state, this.startsNoted - before, now);
  }

  #free(permitIds: ReadonlySet<string>): void {
    this.state.places = this.state.places.filter(([id]) => !permitIds.has(id));
  }

  /** When an Operator must next look at the waitlist. Infinity if it needs no entry any more. */
  #timerAt(): number {
    const { state, wakeAt } = this;
    if (this.#isBlocked && state.places.length === 0) return Math.min(wakeAt, this.now + BLOCKED_MS);
    // A permit that is out can be lost in a crash, so the group must be verified in time.
    if (state.places.length > 0 || (this.#hasWaiting && wakeAt === Infinity)) return Math.min(state.checkAt, wakeAt);
    return this.#hasWaiting ? wakeAt : idleAt(state, this.now);
  }
}
