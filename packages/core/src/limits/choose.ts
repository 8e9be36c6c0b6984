/** Which operations at the front of a lane go together under one permit, or into one batch. It is pure. */

import { isEqual } from 'es-toolkit';
import { LIMITS } from '../base/limits.ts';
import { MOST_CHARACTERS } from '../jobs/packing.ts';
import { runsAlone } from '../model/groups.ts';
import type { Row } from '../model/row.ts';
import { sizeOf } from '../ports/read-budget.ts';

export interface PermitRules {
  /** How many permits there are to give. */
  readonly room: number;
  /** How many operations each may cover. */
  readonly size: number;
}

/** Cuts rows, in order, into the operations of each permit. The rows that are left over get none. */
export function cutIntoPermits(rows: readonly Row[], { room, size }: PermitRules): Row[][] {
  const permits: Row[][] = [];
  let [open, characters]: [Row[], number] = [[], 0];
  for (const row of rows) {
    characters += sizeOf(row);
    const [first] = open;
    if (!first || open.length >= size || characters > MOST_CHARACTERS || !mayFollow(first, row)) {
      if (permits.length === room) break;
      [open, characters] = [[], sizeOf(row)];
      permits.push(open);
    }
    open.push(row);
  }
  return permits;
}

/** A job has one class, queue and priority, and a permit counts against one set of shared limits. */
function mayFollow(first: Row, row: Row): boolean {
  if (first.policy !== row.policy || needsOwnPermit(first) || needsOwnPermit(row)) return false;
  return !row.policy.shared || first.features === row.features || isEqual(first.features?.groups, row.features?.groups);
}

/**
 * An operation that has crashed may have to wait until it can run alone. One that has been tried before is likely to stop its
 * ordered group again. One that is queued already is run by its caller, and a tick's permit names its schedule.
 */
function needsOwnPermit({ crashes, attempts, state, policy, features }: Row): boolean {
  return crashes > 0 || (attempts > 0 && !!policy.limit?.order) || state === 'queued' || !!features?.solo;
}

/** Cuts rows, in order, into batches that are complete, and what is left over. A batch is complete by its number or its size. */
export function cutIntoBatches(rows: readonly Row[], size: number): { complete: Row[][]; rest: Row[] } {
  const complete: Row[][] = [];
  let [rest, characters]: [Row[], number] = [[], 0];
  for (const row of rows) {
    if (runsAlone(row) || row.state === 'queued') {
      complete.push([row]);
      continue;
    }
    characters += row.payload.length;
    if (rest.push(row) < size && characters < LIMITS.batchCharacters) continue;
    complete.push(rest);
    [rest, characters] = [[], 0];
  }
  return { complete, rest };
}
