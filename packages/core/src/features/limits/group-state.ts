import { clamp, sumBy } from 'es-toolkit';
import type { Limit } from '../../model/policy.ts';

/** The kind of a group's entry, which is a timer. It exists while the group has permits out, a waitlist, a pause or recent starts. */
export const LIMIT = 'limit';

/** An operation has a permit from when it is sent until its attempt has ended. */
export type Permit = readonly [
  /** What the operation's row has as its `permit`. */
  permitId: string,
  operationId: string,
  started: 0 | 1,
  /** If it is set, no two permits of the group may have the same value. */
  exclusiveWith?: string,
];

/** Which group an entry is for, and its numbers. */
export interface GroupIdentity {
  /** The name of the class. */
  readonly name: string;
  readonly group: string | null;
  readonly limit: Limit;
  /** Set where the class has no limit, and the waitlist only keeps the runs of one schedule from overlapping. */
  readonly ofSchedule?: boolean;
}

/** The data of a group's entry. The names of its members are part of the stored formats. */
export interface GroupState extends GroupIdentity {
  /** The permits that are out. */
  places: readonly Permit[];
  /** The starts within the rate's span, oldest first. Starts that are close together count as made at the last of them. */
  starts: [first: number, last: number, count: number][];
  pausedUntil: number;
  /** When the permits are next compared with the rows, in case a process died before it could give one up. */
  checkAt: number;
}

/** A group has about as many operations sent and not started as the workers have slots, within these bounds. More would delay other groups. */
const [LEAST_SENT, MOST_SENT] = [16, 1000];
const SPANS_IN_A_RATE = 100;

export function countStarts({ starts }: GroupState): number {
  return sumBy(starts, ([, , count]) => count);
}

/** How many more permits may be given now. An operation that is sent and not started counts against the rate meanwhile. */
export function freePermits(state: GroupState, now: number, slots: number): number {
  const { limit, places: permits } = state;
  if (now < state.pausedUntil) return 0;
  const unstarted = permits.length - sumBy(permits, ([, , started]) => started);
  const free = Math.min(
    (limit.concurrency ?? Infinity) - permits.length,
    (limit.rate?.max ?? Infinity) - countStarts(state) - unstarted,
    clamp(slots, LEAST_SENT, MOST_SENT) - unstarted,
  );
  return Math.max(0, free);
}

/** Whether a start can change how many permits are free. If it cannot, noting it would be a write for nothing. */
export function countsStarts({ rate, concurrency }: Limit): boolean {
  return rate !== null || (concurrency ?? Infinity) > LEAST_SENT;
}

/** A start is noted after its claim, so `now` is late rather than early, and the rate is never exceeded. */
export function noteStart(state: GroupState, permitId: string, now: number): void {
  const index = state.places.findIndex(([id]) => id === permitId);
  const permit = state.places[index];
  if (!permit || permit[2] === 1) return;
  const [, operationId, , ...exclusiveWith] = permit;
  state.places = state.places.with(index, [permitId, operationId, 1, ...exclusiveWith]);
  const { rate } = state.limit;
  if (!rate) return;
  const [first = -Infinity, last = now, count = 0] = state.starts.at(-1) ?? [];
  if (now - first < rate.per / SPANS_IN_A_RATE)
    state.starts = state.starts.with(-1, [first, Math.max(last, now), count + 1]);
  else state.starts = [...state.starts, [now, now, 1]];
}

export function forgetOldStarts(state: GroupState, now: number): void {
  if (state.starts.length > 0)
    state.starts = state.starts.filter(([, last]) => last + (state.limit.rate?.per ?? 0) > now);
}

/** When the passing of time alone next frees a permit. */
export function nextPermitAt({ limit, starts, pausedUntil }: GroupState, now: number): number {
  return now < pausedUntil ? pausedUntil : (starts[0]?.[1] ?? Infinity) + (limit.rate?.per ?? 0);
}

/** When the last start stops counting, after which an idle group's entry can be deleted. */
export function lastStartExpiresAt({ limit, starts }: GroupState): number {
  return (starts.at(-1)?.[1] ?? Infinity) + (limit.rate?.per ?? 0);
}
