import { defined } from '../../base/errors.ts';
import { holdsTurn } from '../../model/groups.ts';
import { timeAfter } from '../../model/ids.ts';
import { revise } from '../../model/next-row.ts';
import type { Row } from '../../model/row.ts';
import { groupLaneOf } from '../../model/row.ts';
import { reschedule, touch } from '../../model/transitions.ts';
import type { KeyState } from './holders.ts';
import { keyStateOf } from './holders.ts';

/** Brings a new row forward to the end of its `maxWait`. */
export function withinMaxWait(row: Row): Row {
  const latest = row.createdAt + (keyStateOf(row).maxWait ?? Infinity);
  return row.shouldRunAt > latest ? revise(row, { shouldRunAt: latest }) : row;
}

/**
 * Gives the holder of a key the work of `row`. The result is new work under the old id: it has all its tries and no steps.
 * Of its feature state, only the keys in `kept` stay, such as its dependencies and dependants.
 */
export function replace(holder: Row, row: Row, kept: readonly string[]): Row {
  const { policy, payload, tags, trace, createdAt: now } = row;
  const earlier: Record<string, unknown> = { ...holder.features };
  const { maxWait } = keyStateOf(row);
  const { firstCallAt: since = holder.createdAt } = keyStateOf(holder);
  const firstCallAt = (holder.startedAt ?? -1) >= since ? Math.max(now, defined(holder.startedAt) + 1) : since;
  const features: KeyState = {
    ...row.features,
    turn: holder.features?.turn,
    ...Object.fromEntries(kept.map((key) => [key, earlier[key]])),
    // In another ordered group, it goes to the back.
    ...(holdsTurn(row) && groupLaneOf(holder) !== groupLaneOf(row) && { turn: timeAfter(row.position) }),
    // Its steps get new idempotency keys.
    replaced: holder.attempts > 0 ? (holder.features?.replaced ?? 0) + 1 : undefined,
    firstCallAt: maxWait === undefined ? undefined : firstCallAt,
    lastCallAt: now,
  };
  const latest = firstCallAt + (maxWait ?? Infinity);
  // Calls that keep coming would otherwise take it out of its queue again and again.
  const staysInLine =
    latest <= now && holder.shouldRunAt <= now && holder.policy === policy && groupLaneOf(holder) === groupLaneOf(row);
  // An item that is gathering for a batch would otherwise begin its wait anew each time.
  const dueAt =
    policy.batch && row.shouldRunAt <= now ? Math.min(holder.shouldRunAt, row.shouldRunAt) : row.shouldRunAt;
  const moved = staysInLine ? touch(holder) : defined(reschedule(holder, Math.min(dueAt, latest)));
  return revise(moved, { policy, payload, tags, trace, failures: 0, crashes: 0, features });
}
