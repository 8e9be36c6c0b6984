import { clamp, sumBy } from 'es-toolkit';
import { keyFor } from '../../base/values/key-for.ts';
import type { BatchRule, Limit } from '../../model/policy.ts';
import type { Row } from '../../model/row.ts';
import { heldBackTerm } from '../../model/terms.ts';
import type { PermitCounts, Usage } from './usage.ts';
import { NO_NUMBERS, roomIn } from './usage.ts';

/** The kind of a waitlist's entry, which is a timer. It exists while the group has permits out, operations waiting, a pause or recent starts. */
export const LIMIT = 'limit';

/** An operation, or a batch, has a permit from when it is sent until its attempt has ended. */
export type Permit = readonly [
  /** What the operation's row has as its `permit`. */
  permitId: string,
  /** For a batch, the ids of its items, each on a line. */
  operationIds: string,
  started: 0 | 1,
  /** If it is set, no two permits of the group may have the same value. */
  exclusiveWith?: string,
];

/** One group of one limit. */
export interface LimitIdentity {
  /** The name of the limit, which for most is that of their class. */
  readonly name: string;
  readonly group: string | null;
  readonly limit: Limit;
}

/** Which waitlist an entry is for, and its rules. */
export interface GroupIdentity extends LimitIdentity {
  /** Set where the class has no limit, and the waitlist only keeps the runs of one schedule from overlapping. */
  readonly ofSchedule?: boolean;
  /** Set where the waitlist has no limit of its own, and is there for shared limits or for batches. `name` is then a class's. */
  readonly isCommon?: boolean;
  readonly isOrdered?: boolean;
  /** The shared limits that its permits count against. */
  shared?: readonly LimitIdentity[];
  readonly batch?: BatchRule;
}

/** The data of a waitlist's entry. The names of its members are part of the stored formats. */
export interface GroupState extends GroupIdentity, Usage {
  /** The permits that are out. */
  places: readonly Permit[];
  /** When the permits are next compared with the rows, in case a process died before it could give one up. */
  checkAt: number;
  /** Set while a shared limit, named by the key of its entry, keeps the front of the waitlist from starting. */
  heldBack?: { readonly by: string; readonly since: number };
  /** Until then no batch starts that is not full, because an Operator is still finding items that are due. */
  fillsUntil?: number;
}

/** A waitlist has about as many operations sent and not started as the workers have slots, within these bounds. More would delay other groups. */
const [LEAST_SENT, MOST_SENT] = [16, 1000];

export function countPermits(permits: readonly Permit[]): PermitCounts {
  return { active: permits.length, unstarted: permits.length - sumBy(permits, ([, , started]) => started) };
}

/** How many more permits the waitlist's own limit allows now. */
export function freePermits(state: GroupState, now: number, slots: number): number {
  const counts = countPermits(state.places);
  return Math.max(0, Math.min(roomIn(state, counts, now), clamp(slots, LEAST_SENT, MOST_SENT) - counts.unstarted));
}

/** Whether a start can change how many permits are free. If it cannot, noting it at once would be a write for nothing. */
export function countsStarts(limits: readonly Limit[]): boolean {
  return (
    limits.some(({ rate }) => rate !== null) ||
    limits.every(({ concurrency }) => (concurrency ?? Infinity) > LEAST_SENT)
  );
}

/** The waitlist of a row, as its policy describes it. */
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
  };
}

export function sharedLimitsOf({ policy, features }: Row): LimitIdentity[] | undefined {
  return policy.shared?.map(({ name, ...limit }, index) => ({ name, group: features?.groups?.[index] ?? null, limit }));
}

export function keyOfLimit({ name, group }: Pick<LimitIdentity, 'name' | 'group'>): string {
  return keyFor(name, group);
}

/** The term by which a shared limit finds a waitlist that it holds back. */
export function termOfHeldBack(waitlist: string, state: GroupState | undefined): string | undefined {
  return state?.heldBack && heldBackTerm(state.heldBack.by, state.heldBack.since, waitlist);
}
