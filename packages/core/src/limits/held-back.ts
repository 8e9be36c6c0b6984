import { isNotNil } from 'es-toolkit';
import type { StoreGateway } from '../commit/gateway.ts';
import { permitLaneOf } from '../model/lanes.ts';
import type { Policy } from '../model/policy.ts';
import { idIn, type Row } from '../model/row.ts';
import { mapRows } from '../ports/read-budget.ts';
import { limitsOfRow } from './overview.ts';

/** The operation of a class and queue that has waited longest for a permit. */
export interface LongestWaiting {
  readonly row: Row;
  /** How long it may wait and still be on time, because its batch is gathering. */
  readonly allowance: number;
  /** Set while `postpone({ group: true })` keeps its group from starting. */
  readonly pausedUntil: number | undefined;
}

/** For those of the classes that have an operation which was due by `until`. */
export async function longestWaiting(
  store: StoreGateway,
  classes: readonly Pick<Policy, 'name' | 'queue'>[],
  until: number,
): Promise<LongestWaiting[]> {
  const { driver } = store;
  const firsts = await driver.reader.firsts('waiting', classes.map(permitLaneOf), until);
  const rows = await mapRows(
    driver,
    firsts.map(({ first }) => idIn(first.key)),
    (row) => row,
    'skimmed',
  );
  const describe = async (row: Row): Promise<LongestWaiting> => {
    const usages = await limitsOfRow(store, row);
    const isHeldBack = usages.some(({ heldBackBy }) => heldBackBy !== undefined);
    const pausedUntil = usages.find(({ full }) => full?.by === 'postponement')?.full?.until;
    return { row, allowance: isHeldBack ? 0 : (row.policy.batch?.wait ?? 0), pausedUntil };
  };
  return Promise.all(
    rows
      .filter(isNotNil)
      .filter(({ state }) => state === 'waiting')
      .map(describe),
  );
}
