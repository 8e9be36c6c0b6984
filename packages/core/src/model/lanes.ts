/**
 * A lane is a partition of a state's index. A store indexes each operation by state, lane and time. The names of lanes
 * are part of the stored format.
 *
 *   scheduled   by priority and queue. A scan shares itself among the lanes with due work, so a backlog holds up
 *               no other, and neither does a class that an Operator lacks. Resumed operations have a lane of their own.
 *   waiting     those that wait for a permit, by queue and class, which shows how late they are; and all others
 *   ended       those with the default retention, which expire from the front of their lane, and all others
 *   queued      not indexed. The entries of their jobs list them.
 *   running     not indexed. The store lists them by lease.
 */

import type { Policy } from './policy.ts';
import type { Row, State } from './row.ts';
import { hasEnded, isKept, RESUMED, UNKNOWN_TO_OPERATOR } from './row.ts';
import { holdsTurn } from './waitlists.ts';

export const DEFAULT_LANE = 'default';
const OWN_RETENTION = 'own';
const UNKNOWN = 'unknown:';
const WAITLIST = 'waitlist:';
const PERMIT = 'permit:';

/** The store itself queues the due rows of the lanes that begin with this. It only lists those of the others. */
export const DIRECT_LANE = '=';

/** The one lane of the operations that are resumed. Workers queue these if no Operator is there to do it at once. */
export const RESUMED_LANE = 'resumed';

export function isInLane(state: State): boolean {
  return state !== 'queued' && state !== 'running';
}

export function laneOf(row: Row): string {
  if (row.state === 'scheduled') return scheduledLaneOf(row);
  if (row.state === 'waiting' && row.permit !== null) return permitLaneOf(row.policy);
  return hasEnded(row.state) && ownRetentionOf(row) !== undefined ? OWN_RETENTION : DEFAULT_LANE;
}

export function permitLaneOf({ queue, name }: Pick<Policy, 'queue' | 'name'>): string {
  return `${PERMIT}${queue}:${name}`;
}

/** The name of the class, for a lane of operations whose class an Operator lacks. */
export function unknownClassIn(lane: string): string | undefined {
  return lane.startsWith(UNKNOWN) ? lane.slice(lane.indexOf(':', UNKNOWN.length) + 1) : undefined;
}

/** The lane that the row has, or had, while scheduled. */
export function scheduledLaneOf({ policy, reason, features }: Row): string {
  if (reason === UNKNOWN_TO_OPERATOR) return `${UNKNOWN}${policy.version}:${policy.name}`;
  if (reason === RESUMED) return RESUMED_LANE;
  return `${features?.line === undefined ? DIRECT_LANE : WAITLIST}${policy.priority}:${policy.queue}`;
}

/** True only if two rows are in the same lane of the same state. It is quicker than comparing the names of their lanes. */
export function shareLane(a: Row, b: Row): boolean {
  if (a.state !== b.state || a.policy !== b.policy || a.reason !== b.reason) return false;
  if (a.state === 'waiting' && (a.permit === null) !== (b.permit === null)) return false;
  const [first, second] = [a.features, b.features];
  return (first?.line === undefined) === (second?.line === undefined) && isKept(a) === isKept(b);
}

/** The lanes of a state other than scheduled, but for those of `permitLaneOf`. */
export function fixedLanesOf(state: State): string[] {
  return hasEnded(state) ? [DEFAULT_LANE, OWN_RETENTION] : [DEFAULT_LANE];
}

/** False only if the lane can have no operation of the queue. */
export function mayHold(state: State, lane: string, queue: string | undefined): boolean {
  if (queue === undefined) return true;
  if (state !== 'scheduled') return !lane.startsWith(PERMIT) || lane.startsWith(`${PERMIT}${queue}:`);
  return lane.endsWith(`:${queue}`) || lane.startsWith(UNKNOWN) || lane === RESUMED_LANE;
}

/** How long an ended operation is kept: null for ever, and undefined for as long as the default says. */
export function ownRetentionOf(row: Row): number | null | undefined {
  const { state, policy } = row;
  if (!hasEnded(state)) return undefined;
  return isKept(row) || holdsTurn(row) ? null : policy.keep[state];
}
