/**
 * A lane is a partition of a state's index. A store indexes each operation by state, lane and time. The names of lanes
 * are part of the stored format.
 *
 *   scheduled   by priority and queue. A take shares itself among the lanes with due work, so a backlog holds up no other,
 *               and neither does a class that an Operator lacks. The resumed operations of each queue have a lane, and so have
 *               those that belong to groups. No take looks at the latter, which are taken from their groups' own lanes in `terms.ts`.
 *   waiting     those that wait for a permit, by queue and class, which shows how late they are; and all others
 *   ended       those with the default retention, which expire from the front of their lane, and all others
 *   queued      not indexed. The entries of their jobs list them.
 *   running     not indexed. The store lists them by lease.
 */

import { holdsTurn } from './groups.ts';
import type { Policy } from './policy.ts';
import type { Row, State } from './row.ts';
import { awaitsPermit, hasEnded, isKept } from './row.ts';

export const DEFAULT_LANE = 'default';
const OWN_RETENTION = 'own';
const UNKNOWN = 'unknown:';
const PERMIT = 'permit:';
const RESUMED = 'resumed:';
const PLAIN = '=';

/** Begins the scheduled lanes that a take leaves alone. It sorts after all others. */
export const GROUPED = '~';

export function isInLane(state: State): boolean {
  return state !== 'queued' && state !== 'running';
}

export function laneOf(row: Row): string {
  if (row.state === 'scheduled') return scheduledLaneOf(row);
  if (awaitsPermit(row)) return permitLaneOf(row.policy);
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
export function scheduledLaneOf({ policy, reasonCode, features }: Row): string {
  if (reasonCode === 'no operator') return `${UNKNOWN}${policy.version}:${policy.name}`;
  if (features?.lane !== undefined) return groupedLaneOf(policy.queue);
  return reasonCode === 'resumed' ? resumedLaneOf(policy.queue) : `${PLAIN}${policy.priority}:${policy.queue}`;
}

export function groupedLaneOf(queue: string): string {
  return `${GROUPED}:${queue}`;
}

/** Workers take from these if no Operator is there to do it at once. */
export function resumedLaneOf(queue: string): string {
  return RESUMED + queue;
}

/** True only if two rows are in the same lane of the same state. It is quicker than comparing the names of their lanes. */
export function shareLane(a: Row, b: Row): boolean {
  if (a.state !== b.state || a.policy !== b.policy || a.reasonCode !== b.reasonCode) return false;
  if (a.features === null && b.features === null) return true;
  return (a.features?.lane === undefined) === (b.features?.lane === undefined) && isKept(a) === isKept(b);
}

/** The lanes of a state other than scheduled, but for those of `permitLaneOf`. */
export function fixedLanesOf(state: State): string[] {
  return hasEnded(state) ? [DEFAULT_LANE, OWN_RETENTION] : [DEFAULT_LANE];
}

/** False only if the lane can have no operation of the queue. */
export function mayHold(state: State, lane: string, queue: string | undefined): boolean {
  if (queue === undefined) return true;
  if (state !== 'scheduled') return !lane.startsWith(PERMIT) || lane.startsWith(`${PERMIT}${queue}:`);
  return lane.endsWith(`:${queue}`) || lane.startsWith(UNKNOWN);
}

/** How long an ended operation is kept: null for ever, and undefined for as long as the default says. */
export function ownRetentionOf(row: Row): number | null | undefined {
  const { state, policy } = row;
  if (!hasEnded(state)) return undefined;
  return isKept(row) || holdsTurn(row) ? null : policy.keep[state];
}
