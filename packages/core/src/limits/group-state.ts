import { clamp, sumBy } from 'es-toolkit';
import { keyFor } from '../base/values/key-for.ts';
import type { BatchRule, Limit } from '../model/policy.ts';
import { NO_NUMBERS } from '../model/policy.ts';
import type { Row } from '../model/row.ts';
import { NONE } from '../model/row.ts';
import { heldBackTerm } from '../model/terms.ts';
import type { Permit } from './permits.ts';
import { countPermits } from './permits.ts';
import type { Report } from './report.ts';
import type { Usage } from './usage.ts';
import { roomIn } from './usage.ts';

/** The kind of a group's entry, whose key is its lane. It is a timer, and exists while the group has permits out, operations, a pause or recent starts. */
export const GROUP = 'group';

/** One group of one limit. */
export interface LimitIdentity {
  /** The name of the limit, which for most is that of their class. */
  readonly name: string;
  readonly group: string | null;
  readonly limit: Limit;
}

/** Which group an entry is for, and its rules. */
export interface GroupIdentity extends LimitIdentity {
  /** Set where the class has no limit, and the lane only keeps the runs of one schedule from overlapping. */
  readonly ofSchedule?: boolean;
  /** Set where the lane has no limit of its own, and is there for shared limits or for batches. `name` is then a class's. */
  readonly isCommon?: boolean;
  readonly isOrdered?: boolean;
  /** The shared limits that its permits count against. */
  shared?: readonly LimitIdentity[];
  readonly batch?: BatchRule;
  /** The class of the operations that were last given a permit, or else of the first. */
  lastClass?: string;
}

/** The data of a group's entry. The names of its members are part of the stored format. */
export interface GroupState extends GroupIdentity, Usage {
  permits: readonly Permit[];
  /** When the permits are next compared with the rows, in case a process died before it could give one up. */
  checkAt: number;
  /** Set while a shared limit, named by the key of its entry, keeps the front of the lane from starting. */
  heldBack?: { readonly by: string; readonly since: number };
  /** When the first of its scheduled operations falls due. */
  nextDue?: number;
  /** Only what was due by then may be taken: the time of the last pass of an Operator on a cron. It is not set for any other Operator. */
  until?: number;
}

/** The state on which a decision works: what is stored, under the group's present rules and with what is reported. `checkAt` is for a new one. */
export function nextState(
  stored: GroupState | undefined,
  identity: GroupIdentity,
  report: Report,
  checkAt: number,
): GroupState {
  const { name, group, limit, ofSchedule, isCommon, isOrdered, shared, batch } = identity;
  const until = Math.max(stored ? (stored.until ?? Infinity) : 0, report.until ?? 0);

  return {
    name,
    group,
    limit,
    ofSchedule,
    isCommon,
    isOrdered,
    shared,
    batch,
    permits: stored?.permits ?? NONE,
    starts: stored?.starts ?? [],
    pausedUntil: Math.max(stored?.pausedUntil ?? 0, report.pauseUntil),
    checkAt: stored?.checkAt ?? checkAt,
    heldBack: stored?.heldBack,
    nextDue: stored?.nextDue,
    until: until < Infinity ? until : undefined,
    lastClass: stored?.lastClass ?? identity.lastClass,
  };
}

/** A group has about as many permits waiting for a slot as the workers have slots, within these bounds. More would delay other groups. */
const [LEAST_SENT, MOST_SENT] = [16, 1000];

/** How many more permits the group's own limit allows now. */
export function freePermits(state: GroupState, now: number, slots: number): number {
  const sent = sumBy(state.permits, ({ unstarted }) => Number(unstarted > 0));
  const room = roomIn(state, countPermits(state.permits), now);
  return Math.max(0, Math.min(room, clamp(slots, LEAST_SENT, MOST_SENT) - sent));
}

/** False for a lane in which batches gather that are under no limit. */
export function needsPermits({ isCommon, shared }: GroupIdentity): boolean {
  return !isCommon || !!shared;
}

/** About how many operations are given permits in one commit, over all groups. */
export const ROWS_IN_A_ROUND = 2000;

/** Whether new work can change nothing, because the group is bound to be looked at again when it has room. */
export function isFull({ permits, limit, until }: GroupState): boolean {
  return until === undefined && permits.length >= (limit.concurrency ?? Infinity);
}

/** Whether a start can change how many permits are free. If it cannot, noting it at once would be a write for nothing. */
export function countsStarts(limits: readonly Limit[]): boolean {
  return (
    limits.some(({ rate }) => rate !== null) ||
    limits.every(({ concurrency }) => (concurrency ?? Infinity) > LEAST_SENT)
  );
}

/** The group of a row, as its policy describes it. */
export function identityOfRow(row: Row): GroupIdentity {
  const { policy, features } = row;
  const { limit, batch } = policy;
  const isOrdered = !!limit?.order;
  const isCommon = !isOrdered && (!!policy.shared || (!limit && !features?.solo));
  return {
    name: limit?.name ?? policy.name,
    group: features?.group ?? null,
    limit: limit
      ? { concurrency: limit.concurrency, rate: limit.rate }
      : isCommon
        ? NO_NUMBERS
        : { concurrency: 1, rate: null },
    ofSchedule: (!limit && !isCommon) || undefined,
    isCommon: isCommon || undefined,
    isOrdered: isOrdered || undefined,
    shared: sharedLimitsOf(row),
    batch: isCommon ? batch : undefined,
    lastClass: policy.name,
  };
}

export function sharedLimitsOf({ policy, features }: Row): LimitIdentity[] | undefined {
  return policy.shared?.map(({ name, ...limit }, index) => ({ name, group: features?.groups?.[index] ?? null, limit }));
}

export function keyOfLimit({ name, group }: Pick<LimitIdentity, 'name' | 'group'>): string {
  return keyFor(name, group);
}

/** The term by which a shared limit finds a group that it holds back. */
export function termOfHeldBack(lane: string, state: GroupState | undefined): string | undefined {
  return state?.heldBack && heldBackTerm(state.heldBack.by, state.heldBack.since, lane);
}
