import { DEFAULT_KEEP, type EndState } from './policy.ts';
import { hasEnded, type Row, type State, UNKNOWN_TO_OPERATOR } from './row.ts';

export const DEFAULT_LANE = 'default';
const UNKNOWN = 'unknown:';
const FOREVER = 'forever';
/** Operations with a waitlist are spread over this many lanes by its name, so that one tenant's backlog is seldom in another's way. */
const SHARDS = 64;

/**
 * A lane is a partition of a state's index. A store indexes each operation once: by state, lane and time.
 * The names of lanes are part of the stored formats.
 *
 *   scheduled   by priority and queue. A scan shares itself among the lanes with due work, so a backlog holds up
 *               no other, and neither does a class that an Operator lacks.
 *   running     by lease
 *   ended       by how long they are kept, so that each lane expires from its front
 *   queued      not indexed, which saves two index writes for each operation. The entries of their jobs list them.
 */
export function laneOf({ state, policy, reason, features, lease }: Row): string {
  if (hasEnded(state)) {
    const keep = features?.spared ? null : policy.keep[state];
    return keep === undefined ? DEFAULT_LANE : String(keep ?? FOREVER);
  }
  if (state !== 'scheduled') return lease ?? DEFAULT_LANE;
  if (reason === UNKNOWN_TO_OPERATOR) return `${UNKNOWN}${policy.version}:${policy.name}`;
  return `${policy.priority}${features?.line === undefined ? '' : `/${shardOf(features.line)}`}:${policy.queue}`;
}

/** False only if the lane can have no operation of the queue. */
export function mayHold(state: State, lane: string, queue: string | undefined): boolean {
  return state !== 'scheduled' || queue === undefined || lane.endsWith(`:${queue}`) || lane.startsWith(UNKNOWN);
}

/** The rule for retention, which all stores share: how long the operations of a lane are kept after their end. */
export function keepOf(state: EndState, lane: string): number {
  if (lane === DEFAULT_LANE) return DEFAULT_KEEP[state] ?? Infinity;
  return lane === FOREVER ? Infinity : Number(lane);
}

/** FNV-1a. */
function shardOf(waitlist: string): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < waitlist.length; i++) hash = Math.imul(hash ^ waitlist.charCodeAt(i), 0x01000193);
  return ((hash ^ (hash >>> 16)) >>> 0) % SHARDS;
}
