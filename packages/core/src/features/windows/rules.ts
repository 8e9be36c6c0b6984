import type { Ending } from '../../model/endings.ts';
import { revise } from '../../model/next-row.ts';
import { hasEnded, type Row } from '../../model/row.ts';
import { openingOf } from './opening.ts';

const OUTSIDE_WINDOW = 'Waiting for its window to open.';
export const EXPIRED: Ending = { kind: 'canceled', reason: 'It expired before it could start.' };

/** Moves a new row to the next opening of its window. */
export function alignToWindow(row: Row): Row {
  const at = row.policy.window ? openingOf(row.policy.window, row.shouldRunAt) : row.shouldRunAt;
  return at === row.shouldRunAt ? row : revise(row, { shouldRunAt: at, reason: OUTSIDE_WINDOW });
}

/** Cancels an operation whose deadline has passed, and postpones one whose window is closed. Undefined if it may start. */
export function deferOrExpire(row: Row, now: number): Ending | undefined {
  if (hasExpired(row, now)) return EXPIRED;
  const at = row.policy.window ? openingOf(row.policy.window, now) : now;
  return at === now ? undefined : { kind: 'postponed', until: { at }, reason: OUTSIDE_WINDOW };
}

export function hasExpired(row: Row, now: number): boolean {
  return row.features !== null && now > (deadlineOf(row) ?? Infinity);
}

export function deadlineOf(row: Row | undefined): number | undefined {
  return row && !hasEnded(row.state) ? row.features?.deadline : undefined;
}
