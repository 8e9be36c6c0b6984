import { OperantError } from '../../../base/errors.ts';
import type { Row } from '../../../model/row.ts';
import { endingAs } from '../../../model/row.ts';
import type { StoreAccess } from '../../../ports/store-access.ts';
import type { JournalEvent } from '../journal/events.ts';
import { readHistory } from '../journal/history.ts';
import { callOf } from './descendants.ts';
import { isChildOf } from './state.ts';

/** A child that ran again by itself could ship an order that was refunded, or charge one that was paid in another way. */
export async function whyNotRetriedAlone(access: StoreAccess, row: Row): Promise<OperantError | undefined> {
  for (let child = row; child.features?.parent !== undefined; ) {
    const parent = await access.readOne(child.features.parent);
    if (!parent || !isChildOf(child, parent)) break;
    if (await hasGoneOnWithout(access, parent, child)) {
      const message = `${row.id} belongs to ${parent.id}, which has been undone or has gone on without it. Retry or rewind that.`;
      return new OperantError('WRONG_STATE', message, { ids: [row.id, parent.id] });
    }
    child = parent;
  }
  return undefined;
}

async function hasGoneOnWithout(access: StoreAccess, parent: Row, child: Row): Promise<boolean> {
  const state = endingAs(parent) ?? parent.state;
  if (parent.features?.undos !== undefined && (state === 'failed' || state === 'canceled')) return true;
  if (child.features?.parentContinued !== parent.features?.continued) return false;
  const history = await readHistory(access, parent);
  const call = callOf(history, child);
  if (!call) return history.rewinds > 0 || parent.features?.undos !== undefined;
  return call.isClosed || (!!call.answer && !!(call.opening as JournalEvent<'call'>).details.hasUndo);
}
