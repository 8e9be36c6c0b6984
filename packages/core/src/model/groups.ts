/** What the indexes, the Operator and the workers need to know of groups, strict order and batches. */

import { keyFor } from '../base/values/key-for.ts';
import { CRASHES_BEFORE_ALONE } from './endings.ts';
import type { FeatureState } from './feature-state.ts';
import { TIME_LENGTH } from './ids.ts';
import type { BatchRule, Policy } from './policy.ts';
import type { Row } from './row.ts';
import { hasEnded } from './row.ts';

/** The name of the lane for the operations of one class and queue that have the same shared limits and groups, and could be in one batch. */
export function commonLane(
  { name, queue, priority, shared = [], batch }: Policy,
  features: FeatureState | null,
): string {
  const parts = [null, name, queue];
  for (const [index, limit] of shared.entries()) parts.push(limit.name, features?.groups?.[index] ?? null);
  if (batch) parts.push(null, `${priority}`, features?.batch ?? null);
  return keyFor(...parts);
}

/** For a running operation, a text that it shares only with the other items of its batch, which were claimed at one time. */
export function runOf({ id, policy, lease, startedAt, features }: Row): string {
  return policy.batch ? JSON.stringify([policy.name, lease, startedAt, features?.batch]) : id;
}

/** Items that were stored before their class had groups have none, and may belong to any. */
export function mayShareBatch(rows: readonly Row[], { isGrouped }: BatchRule): boolean {
  const group = rows[0]?.features?.batch;
  return (!isGrouped || group !== undefined) && rows.every((row) => !runsAlone(row) && row.features?.batch === group);
}

/** Whether an operation was stored without a limit or an order that its class has now. A workflow under way keeps its own. */
export function lacksLimit({ policy: stored, features }: Row, current: Policy): boolean {
  if (!current.limit || stored === current || features?.steps || features?.cleanup) return false;
  if (!stored.limit || (current.limit.order && !stored.limit.order)) return true;
  return !!current.shared?.some(({ name }) => !stored.shared?.some((own) => own.name === name));
}

/** Whether the operations that were scheduled after this one in its ordered group must wait for it. */
export function holdsTurn(row: Row | undefined): boolean {
  const order = row?.policy.limit?.order;
  return !!order && (!hasEnded(row.state) || (order === 'block' && row.state === 'failed'));
}

export function blocksGroup(row: Row): boolean {
  return row.state === 'failed' && holdsTurn(row);
}

/** Whether it is a tick that is in the middle of a workflow, so that the later ticks of its schedule must wait for it. */
export function holdsSchedule(row: Row | undefined): boolean {
  return !!row?.features?.solo && !!row.features.hasBegun && !hasEnded(row.state);
}

/**
 * The operations of an ordered group are sorted by this time, and then by their positions. A workflow that has begun comes first.
 * `turn` overrides the time in the position, so that a producer with a slow clock cannot jump the queue.
 */
export function orderTimeOf({ position, features }: Row): string {
  return features?.hasBegun ? '0'.repeat(TIME_LENGTH) : (features?.turn ?? position.slice(0, TIME_LENGTH));
}

/** An item that has crashed twice runs by itself, which shows whether it is the cause. A cleanup is for one operation too. */
export function runsAlone({ crashes, features }: Row): boolean {
  return crashes >= CRASHES_BEFORE_ALONE || !!features?.cleanup;
}

/** The time by which an operation waits in a lane that is not ordered. With 0 it goes first, because others wait for it or it needs no batch. */
export function waitingTimeOf(row: Row): number {
  return holdsSchedule(row) || (row.policy.batch && runsAlone(row)) ? 0 : row.shouldRunAt;
}

/** For an operation that has left the job of its permit: whether those behind it under that permit must not start. */
export function goesFirst(row: Row | null | undefined): boolean {
  return !!row && (row.state === 'running' || holdsTurn(row));
}

const GROUP_KEYS: ReadonlySet<string> = new Set<keyof FeatureState>(['lane', 'group', 'groups', 'batch', 'turn']);

/** False if an operation has no feature state, or only the state that places it in its groups. Its writes then concern no feature. */
export function hasStateOfFeature(row: Row | undefined): boolean {
  for (const key in row?.features) if (!GROUP_KEYS.has(key)) return true;
  return false;
}
