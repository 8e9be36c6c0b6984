import { clamp, sortBy } from 'es-toolkit';
import { defined } from '../base/errors.ts';
import { DAY } from '../base/time/duration.ts';
import type { Entry, EntryWrite } from '../ports/store.ts';
import { deleteEntry, setTimer } from '../ports/writes.ts';
import type { GroupDecision } from './decision.ts';
import type { LimitIdentity } from './group-state.ts';
import { countPermits } from './permits.ts';
import type { PermitCounts, Usage } from './usage.ts';
import { addStarts, forgetOldStarts, idleAt, nextPermitAt, roomIn, startsLeft } from './usage.ts';

/**
 * A shared limit has no lane, and only counts the permits of the groups that it applies to. Its entry is written in the
 * same transaction as theirs, so the counts cannot drift, and an operation gets all its permits at once or none.
 *
 * A group that must wait for one is _held back_ by it. Those take turns, so no tenant starves the others.
 */
export const SHARED_LIMIT = 'shared limit';

export interface SharedState extends LimitIdentity, Usage, PermitCounts {
  /** False only if it holds back no group. */
  readonly holdsBack?: boolean;
}

/** Nothing happens then. An entry of this kind is a timer, and must have some time. */
const UNTIMED_MS = DAY;
const [TURNS_IN_A_ROUND, MOST_IN_A_TURN] = [16, 8];

/** Decides on one group of a shared limit, with no I/O. */
export class SharedDecision {
  readonly state: SharedState;
  /** Whether it may hold back groups that are not part of this round. */
  holdsBackMore: boolean;
  #holdsBackSome = false;

  constructor(
    readonly key: string,
    private readonly entry: Entry<SharedState> | undefined,
    { name, group, limit }: LimitIdentity,
    private readonly now: number,
  ) {
    const { active = 0, unstarted = 0, starts = [], pausedUntil = 0 } = entry?.data ?? {};
    this.state = { name, group, limit, active, unstarted, starts, pausedUntil, holdsBack: false };
    this.holdsBackMore = entry?.data.holdsBack ?? false;
    forgetOldStarts(this.state, now);
  }

  get room(): number {
    return roomIn(this.state, this.state, this.now);
  }

  /** When a group that it holds back may move even if no operation ends. */
  get wakeAt(): number {
    if (!this.holdsBackMore && !this.#holdsBackSome) return Infinity;
    return this.room > 0 ? this.now : nextPermitAt(this.state, this.now);
  }

  count({ active, unstarted }: PermitCounts, starts: number, at: number): void {
    this.state.active += active;
    this.state.unstarted += unstarted;
    addStarts(this.state, starts, at);
  }

  holdBack(): void {
    this.#holdsBackSome = true;
  }

  writes(): EntryWrite[] {
    const { key, entry, state, now, wakeAt } = this;
    const holdsBack = this.holdsBackMore || this.#holdsBackSome;
    const at = state.active > 0 || holdsBack ? Math.min(wakeAt, now + UNTIMED_MS) : idleAt(state, now);
    if (at < Infinity) return [setTimer({ kind: SHARED_LIMIT, key, at, data: { ...state, holdsBack } }, entry)];
    return entry ? [deleteEntry(entry, entry)] : [];
  }
}

/** A group with shared limits, and the decisions on those. */
export class Sharer {
  /** The limit that keeps it from a further permit. */
  blocker: SharedDecision | undefined;
  readonly limits: SharedDecision[] = [];
  #counted: PermitCounts;
  #startsCounted = 0;

  constructor(readonly decision: GroupDecision) {
    this.#counted = countPermits(decision.entry?.data.permits ?? []);
  }

  /** Passes on to its shared limits what the group's decision has done since the last call. */
  report(now: number): void {
    const { state, startsNoted, report } = this.decision;
    const counts = countPermits(state.permits);
    const change = {
      active: counts.active - this.#counted.active,
      unstarted: counts.unstarted - this.#counted.unstarted,
    };
    for (const limit of this.limits) limit.count(change, startsNoted - this.#startsCounted, now);
    [this.#counted, this.#startsCounted] = [counts, startsNoted];
    // `postpone({ group: true })` is about a tenant if any limit has groups, and otherwise about all of them.
    for (const { state: shared } of report.pauseUntil > 0 ? this.limits : [])
      if (shared.group !== null || state.group === null)
        shared.pausedUntil = Math.max(shared.pausedUntil, report.pauseUntil);
  }

  /** Follows `grant`. A group that has had a permit goes to the back of those that are held back, whose time is `back`. */
  conclude(now: number, back: number): void {
    this.report(now);
    const { decision, blocker } = this;
    const { state, granted, wantsMore } = decision;
    const since = granted.length === 0 ? (state.heldBack?.since ?? now) : Math.max(back, now + 1);
    state.heldBack = blocker && wantsMore ? { by: blocker.key, since } : undefined;
    if (state.heldBack) blocker?.holdBack();
    else if (wantsMore && decision.ownRoom > 0) decision.resumeNow();
  }
}

/** How many permits a group gets in one turn. With much room it gets several, which share one write of its entries. */
export function permitsInATurn(room: number): number {
  return clamp(Math.floor(room / TURNS_IN_A_ROUND), 1, MOST_IN_A_TURN);
}

/** Gives each group its allowance in turns, beginning with those that have been held back for longest. */
export function shareOut(sharers: readonly Sharer[], most: number): void {
  // A limit with no numbers has endless room, of which the permits that are given could not be counted.
  const roomOf = ({ room }: SharedDecision): number => Math.min(room, Number.MAX_SAFE_INTEGER);
  const rooms = new Map(sharers.flatMap(({ limits }) => limits.map((limit) => [limit, roomOf(limit)] as const)));
  const roomsBefore = new Map(rooms);
  const sinceOf = ({ decision }: Sharer): number => decision.state.heldBack?.since ?? Number.MAX_VALUE;
  let open = sortBy(sharers, [sinceOf]).map((sharer) => ({ sharer, ownRoom: sharer.decision.ownRoom }));
  let left = most;
  for (const { decision } of sharers) decision.allowance = 0;
  while (open.length > 0) {
    open = open.filter(({ sharer, ownRoom }) => {
      const { decision, limits } = sharer;
      if (decision.allowance === ownRoom) return false;
      sharer.blocker = limits.find((limit) => rooms.get(limit) === 0);
      if (sharer.blocker || left <= 0) return false;
      const turn = permitsInATurn(Math.max(...limits.map(({ room }) => room)));
      const permits = Math.min(turn, ownRoom - decision.allowance, ...limits.map((limit) => defined(rooms.get(limit))));
      for (const limit of limits) rooms.set(limit, defined(rooms.get(limit)) - permits);
      decision.allowance += permits;
      left -= permits * (decision.state.batch?.size ?? 1);
      return true;
    });
  }
  // A permit can cover several starts, so those that a rate has left are shared among the permits.
  const startsForEach = (limit: SharedDecision): number =>
    startsLeft(limit.state, limit.state) / (defined(roomsBefore.get(limit)) - defined(rooms.get(limit)) || 1);
  for (const { decision, limits } of sharers) decision.startsPerPermit = Math.min(...limits.map(startsForEach));
}
