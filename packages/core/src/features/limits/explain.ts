import { groupBy } from 'es-toolkit';
import { defined, show } from '../../base/errors.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import { WAITLISTED } from '../../model/feature-state.ts';
import { type Row, waitlistOf } from '../../model/row.ts';
import { keyOfLimit, sharedLimitsOf } from './group-state.ts';
import { limitsOfRow } from './overview.ts';

/** Names the limit that holds each waiting row back, where its record alone cannot say: under several limits, or an ordered one. */
export async function explainLimits(store: StoreGateway, rows: readonly Row[]): Promise<Map<Row, string>> {
  const waiting = rows.filter(
    ({ state, permit, policy }) =>
      state === 'waiting' && permit === WAITLISTED && (policy.shared || policy.limit?.order),
  );
  const reasons = new Map<Row, string>();
  const explain = async (own: Row[]): Promise<void> => {
    const row = defined(own[0]);
    const usages = await limitsOfRow(store, row);
    // An ordered group is always full while one of it runs, which is no news.
    const full = usages.find(({ full, kind }) => full && !(kind === 'ordered' && full.by === 'concurrency'));
    const heldBackBy = usages.find((usage) => usage.heldBackBy)?.heldBackBy;
    const limit = full ?? sharedLimitsOf(row)?.find((shared) => keyOfLimit(shared) === heldBackBy);
    if (!limit) return;
    const reason = `Waiting for a place under its limit ${show(limit.name)}${limit.group === null ? '' : `, in the group ${show(limit.group)}`}.`;
    for (const one of own) reasons.set(one, reason);
  };
  await Promise.all(
    Object.values(groupBy(waiting, (row) => JSON.stringify([waitlistOf(row), row.features?.groups]))).map(explain),
  );
  return reasons;
}
