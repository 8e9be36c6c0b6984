/**
 * A child can be pruned or deleted before its own children are. It then leaves a tombstone, by which `erase` still gets
 * from its parent to those. The tombstone is removed once nothing is stored below it.
 */

import { createHash } from 'node:crypto';
import { DAY } from '../../../base/time/duration.ts';
import { followUp } from '../../../commit/follow-ups.ts';
import type { StoreGateway } from '../../../commit/gateway.ts';
import type { Row } from '../../../model/row.ts';
import { wholeLookup } from '../../../model/terms.ts';
import type { Entry, EntryWrite, Mark, RowWrite } from '../../../ports/store.ts';
import { deleteEntry, putEntry } from '../../../ports/writes.ts';

/** All have the time 0, so a scan gives them by key, and those of one parent together. */
export const TOMBSTONE = 'tombstone';

export type Tombstone = Entry<Pick<Row, 'id' | 'position'>>;

export interface SweepTask {
  readonly task: 'sweep tombstone';
  readonly key: string;
}

const AT_ONCE = 100;

/** An id that a user chose can name a person, and the task that has the key outlives an erasure. */
function prefixOf(parentId: string): string {
  return `${createHash('sha256').update(parentId).digest('base64url').slice(0, 20)} `;
}

function keyOf({ position, features }: Row): string | undefined {
  return features?.children && features.parent !== undefined ? prefixOf(features.parent) + position : undefined;
}

export function tombstoneFor({ before, after }: RowWrite): EntryWrite[] {
  const key = before && !after ? keyOf(before) : undefined;
  if (!before || key === undefined) return [];
  const { id, position } = before;
  return [
    putEntry({ kind: TOMBSTONE, key, at: 0, data: { id, position } }, 'any'),
    followUp<SweepTask>({ task: 'sweep tombstone', key }),
  ];
}

/** For a row that was erased together with all below it. */
export async function dropTombstoneOf(store: StoreGateway, row: Row): Promise<void> {
  const key = keyOf(row);
  if (key !== undefined) await store.commit([deleteEntry({ kind: TOMBSTONE, key }, 'any')]);
}

/** Those of a parent's children. */
export async function* tombstonesBelow({ driver }: StoreGateway, parent: Tombstone['data']): AsyncGenerator<Tombstone> {
  const prefix = prefixOf(parent.id);
  for (let after: Mark | undefined = { at: 0, key: prefix }; after; ) {
    const page = await driver.scan(TOMBSTONE, { after, limit: AT_ONCE });
    for (const entry of page.entries) {
      if (!entry.key.startsWith(prefix)) return;
      yield entry as Tombstone;
    }
    after = page.next;
  }
}

export async function sweepTombstone(store: StoreGateway, task: SweepTask): Promise<void> {
  const entry = await store.entry<Tombstone['data']>(TOMBSTONE, task.key);
  if (!entry) return;
  const [children = []] = await store.driver.terms([wholeLookup({ parent: entry.data.id }, 1)]);
  const isNeeded = children.length > 0 || !(await tombstonesBelow(store, entry.data).next()).done;
  await store.commit([isNeeded ? followUp(task, store.clock.now() + DAY) : deleteEntry(entry, 'any')]);
}
