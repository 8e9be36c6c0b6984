import { defined } from '../../base/errors.ts';
import { LOCKED_PAUSE_MS } from '../../commit/locks.ts';
import { type FeatureState, NO_FEATURE_STATE, WAITLISTED } from '../../model/feature-state.ts';
import { newToken } from '../../model/ids.ts';
import type { Row } from '../../model/row.ts';
import { joinWaitlist } from '../../model/transitions.ts';
import type { Entry, Write } from '../../ports/store.ts';
import { deleteEntry, setTimer, updateRow } from '../../ports/writes.ts';
import {
  forgetOldStarts,
  freePermits,
  type GroupIdentity,
  type GroupState,
  LIMIT,
  lastStartExpiresAt,
  nextPermitAt,
  noteStart,
} from './group-state.ts';

/** When an operation at the front is excluded by one that has a permit, this many more of the waitlist are read to get past it. */
const LOOKAHEAD = 200;

/** `solo` is in `FeatureState`. */
export interface ExclusiveState extends FeatureState {
  /** Of the operations that have `solo` and the same value here, only one has a permit at a time. */
  readonly schedule?: string;
}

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

/**
 * Decides on one group, with no I/O. The constructor takes in the events. The caller then reads what `idsToVerify` and
 * `frontLength` ask for, passes that to `verify` and `grant`, and commits `writes`.
 */
export class GroupDecision {
  readonly state: GroupState;
  /** The rows to be sent, each with the id of its permit. */
  readonly granted = new Map<Row, string>();
  /** The rows that `writes` has put on the waitlist. */
  waiting: Row[] = [];
  readonly #recalled: Row[] = [];
  /** True until the waitlist is seen to be empty. */
  #hasWaiting = true;
  /** When to look again at a waitlist that could not be served in full. */
  #resumeAt: number;

  constructor(
    readonly events: GroupEvents,
    private readonly entry: Entry<GroupState> | undefined,
    { name, group, limit, ofSchedule }: GroupIdentity,
    private readonly now: number,
    private readonly verifyEvery: number,
    private readonly slots: number,
  ) {
    const { places = [], starts = [], pausedUntil: storedPause = 0, checkAt = now + verifyEvery } = entry?.data ?? {};
    const pausedUntil = Math.max(storedPause, events.pauseUntil);
    const state = { name, group, limit, ofSchedule, places, starts, pausedUntil, checkAt };
    forgetOldStarts(state, now);
    for (const permitId of events.started) noteStart(state, permitId, now);
    if (events.released.length > 0) state.places = state.places.filter(([id]) => !events.released.includes(id));
    this.state = state;
    this.#resumeAt = events.isFrontLocked ? now + LOCKED_PAUSE_MS : Infinity;
  }

  /** The ids of the rows that `verify` needs. It is empty unless verifying is due. */
  get idsToVerify(): string[] {
    const isDue = this.events.verify || this.events.pauseUntil > 0 || this.state.checkAt <= this.now;
    return isDue ? this.state.places.map(([, operationId]) => operationId) : [];
  }

  holderOf(row: Row | undefined): PermitHolder {
    const isQueued = row?.state === 'queued';
    return { permit: row?.permit, isQueued, toRecall: isQueued && this.now < this.state.pausedUntil ? row : undefined };
  }

  /** Frees the permits that no row has any more. During a pause, it also recalls what was sent and has not started. */
  verify(holders: readonly PermitHolder[], readAt: number): void {
    const { state } = this;
    const freed = new Set<string>();
    for (const [index, [permitId]] of state.places.entries()) {
      const holder = holders[index]?.permit === permitId ? holders[index] : undefined;
      if (!holder?.isQueued) noteStart(state, permitId, readAt);
      if (holder?.toRecall) this.#recalled.push(holder.toRecall);
      if (holder?.toRecall || !holder) freed.add(permitId);
    }
    state.places = state.places.filter(([permitId]) => !freed.has(permitId));
  }

  /** How many rows from the front of the waitlist `grant` needs. */
  get frontLength(): number {
    const free = this.events.isFrontLocked ? 0 : freePermits(this.state, this.now, this.slots);
    return free > 0 && this.events.needsLookahead ? free + LOOKAHEAD : free;
  }

  /**
   * Gives permits to the front of the waitlist. Returns false if the front is out of date and must be read again.
   * `isTruncated` says that the read's limit in bytes stopped it early.
   */
  grant(front: readonly (Row | undefined)[], isTruncated: boolean): boolean {
    if (isTruncated && front.length === 0) return false;
    if (isTruncated) this.#resumeAt = this.now;
    this.#hasWaiting = front.length > 0;
    let free = freePermits(this.state, this.now, this.slots);
    const permits = [...this.state.places];
    this.state.places = permits;
    for (const row of front) {
      if (free === 0) break;
      if (row?.permit !== WAITLISTED) return false;
      // This row's hook has not been called yet, and none may overtake it. Whoever calls the hook reports its arrival.
      if (row.state !== 'waiting' && !this.events.arrivals.has(row.id)) break;
      const { solo, schedule }: ExclusiveState = row.features ?? NO_FEATURE_STATE;
      const exclusiveWith = solo && schedule;
      if (exclusiveWith && permits.some((permit) => permit[3] === exclusiveWith)) {
        if (this.events.needsLookahead) continue;
        this.events.needsLookahead = true;
        return false;
      }
      const permitId = newToken();
      permits.push(exclusiveWith ? [permitId, row.id, 0, exclusiveWith] : [permitId, row.id, 0]);
      this.granted.set(row, permitId);
      free--;
    }
    return true;
  }

  /** When the waitlist may move even if no operation ends. */
  get wakeAt(): number {
    return freePermits(this.state, this.now, this.slots) > 0 ? this.#resumeAt : nextPermitAt(this.state, this.now);
  }

  /** All writes but those of the granted rows. The group's entry is among them, so two decisions on a group cannot both apply. */
  writes(): Write[] {
    const { state, now, entry } = this;
    if (state.checkAt <= now) state.checkAt = now + this.verifyEvery;
    const ungranted = [...this.events.arrivals.values(), ...this.#recalled].filter((row) => !this.granted.has(row));
    const rows = ungranted.map((row) => updateRow(row, joinWaitlist(row)));
    this.waiting = rows.map(({ after }) => defined(after));
    const at = this.#timerAt();
    if (at < Infinity) return [setTimer({ kind: LIMIT, key: this.events.waitlist, at, data: state }, entry), ...rows];
    return entry ? [deleteEntry(entry, entry), ...rows] : rows;
  }

  /** When an Operator must next look at the group. Infinity if the group needs no entry any more. */
  #timerAt(): number {
    const { state, wakeAt } = this;
    // A permit that is out can be lost in a crash, so the group must be verified in time.
    if (state.places.length > 0 || (this.#hasWaiting && wakeAt === Infinity)) return Math.min(state.checkAt, wakeAt);
    return this.#hasWaiting ? wakeAt : lastStartExpiresAt(state);
  }
}
