import { groupBy, isNotNil, uniq } from 'es-toolkit';
import { defined, show } from '../base/errors.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import { holdsTurn } from '../model/groups.ts';
import { awaitsPermit, groupLaneOf, isRetrying, type Row } from '../model/row.ts';
import { frontOfLane, idInTerm } from '../model/terms.ts';
import { keyOfLimit, sharedLimitsOf } from './group-state.ts';
import { limitsOfRow } from './overview.ts';

/** Names the limit that holds each waiting row back, where its record alone cannot say: under several limits, or an ordered one. */
async function explainLimits(store: StoreGateway, rows: readonly Row[]): Promise<Map<Row, string>> {
  const waiting = rows.filter((row) => awaitsPermit(row) && (row.policy.shared || row.policy.limit?.order));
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
    Object.values(groupBy(waiting, (row) => JSON.stringify([groupLaneOf(row), row.features?.groups]))).map(explain),
  );
  return reasons;
}

/** For the rows that wait behind another. */
async function explainOrder(store: StoreGateway, rows: readonly Row[]): Promise<Map<Row, string>> {
  const waiting = rows.filter((row) => holdsTurn(row) && awaitsPermit(row));
  const lanes = uniq(waiting.map((row) => defined(groupLaneOf(row))));
  if (lanes.length === 0) return new Map();
  const ids = (await store.driver.terms(lanes.map((lane) => frontOfLane(lane, 1)))).flat().map(idInTerm);
  const rowsInFront = (await store.driver.read(ids, 'skimmed')).filter(isNotNil);
  const limits = await explainLimits(store, rowsInFront);
  const doingOf = (first: Row): string => {
    if (first.state === 'failed') return 'has failed. Retry or cancel it.';
    return isRetrying(first)
      ? 'is retrying after an error.'
      : `is ${first.state}.${limits.has(first) ? ` That one: ${limits.get(first)}` : ''}`;
  };
  const firsts = new Map(rowsInFront.map((first) => [groupLaneOf(first), { id: first.id, doing: doingOf(first) }]));
  return new Map(
    waiting.flatMap((row) => {
      const first = firsts.get(groupLaneOf(row));
      if (!first || first.id === row.id) return [];
      return [[row, `Waiting for its turn. ${first.id} is first in its ordered group, and ${first.doing}`] as const];
    }),
  );
}

/** By row, the reason for which it waits, where that takes a read of the store to give. */
export async function explainWaiting(store: StoreGateway, rows: readonly Row[]): Promise<Map<Row, string>> {
  return new Map([...(await explainLimits(store, rows)), ...(await explainOrder(store, rows))]);
}
