/** Finds out whether a call would wait for its own operation, by way of others. */

import { isNotNil } from 'es-toolkit';
import { OperantError, show } from '../../../base/errors.ts';
import type { StoreGateway } from '../../../commit/gateway.ts';
import { readList } from '../../../commit/paged-list.ts';
import { isBlocked } from '../../../model/feature-state.ts';
import { holdsTurn } from '../../../model/groups.ts';
import type { Row } from '../../../model/row.ts';
import { groupLaneOf, hasEnded, referenceTo } from '../../../model/row.ts';
import { frontOfLane, markOfTerm } from '../../../model/terms.ts';
import { readHistory } from '../journal/history.ts';
import { referencesIn } from './stored-lists.ts';

/** The search reads no more operations than this, so that a call costs little beside a large tree. */
const MOST_SEARCHED = 5000;

/**
 * The call's list of children must be stored already. Of two operations that close a circle at the same time, one then
 * sees the other's list.
 */
export async function findCircle(
  store: StoreGateway,
  caller: Row,
  name: string,
  awaited: readonly string[],
): Promise<OperantError | undefined> {
  const own = referenceTo(caller);
  /** By reference, the operation that waits for it. */
  const waiterOf = new Map<string, Row>();
  const firstOfGroup = new Map<string, Promise<string[]>>();
  const awaitedBy = async (row: Row): Promise<string[]> => {
    const lane = holdsTurn(row) ? groupLaneOf(row) : undefined;
    if (lane !== undefined && !firstOfGroup.has(lane)) firstOfGroup.set(lane, firstOf(store, lane));
    const lists = [
      lane === undefined ? [] : firstOfGroup.get(lane),
      dependenciesOf(store, row),
      childrenOf(store, row),
    ];
    return (await Promise.all(lists)).flat().filter(isNotNil);
  };
  let level: string[] = [];
  const add = (waiter: Row, references: readonly string[]): void => {
    for (const reference of references)
      if (!waiterOf.has(reference) && (waiterOf.size < MOST_SEARCHED || reference === own))
        level.push(reference) && waiterOf.set(reference, waiter);
  };
  for (add(caller, awaited); level.length > 0 && !waiterOf.has(own); ) {
    const references = level;
    level = [];
    await store.mapReferenced(references, async (row) => row && !hasEnded(row.state) && add(row, await awaitedBy(row)));
  }
  if (!waiterOf.has(own)) return undefined;
  const circle = [caller];
  for (let row = waiterOf.get(own); row && row !== caller; row = waiterOf.get(referenceTo(row))) circle.unshift(row);
  const message = `The call ${show(name)} would wait for ever, in a circle: ${[caller, ...circle].map(titleOf).join(' waits for ')}.`;
  return new OperantError('INVALID_ARGUMENT', message, { ids: circle.map(({ id }) => id) });
}

function titleOf({ id, policy, features }: Row): string {
  return `${policy.name} (${id}${features?.key === undefined ? '' : `, key ${show(features.key)}`})`;
}

async function firstOf(store: StoreGateway, lane: string): Promise<string[]> {
  return (await store.driver.terms([frontOfLane(lane, 1)])).flat().map((term) => markOfTerm(term).key);
}

async function dependenciesOf(store: StoreGateway, { features }: Row): Promise<readonly string[]> {
  if (isBlocked(features)) for await (const page of readList(store, features?.after, features?.met)) return page;
  return [];
}

async function childrenOf(store: StoreGateway, row: Row): Promise<string[]> {
  if (!row.features?.children || row.features.cleanup) return [];
  const open = [...(await readHistory(store, row)).entries.values()].filter(
    ({ answer, isClosed }) => !answer && !isClosed,
  );
  return referencesIn(
    store,
    open.flatMap(({ children = [] }) => children),
  );
}
