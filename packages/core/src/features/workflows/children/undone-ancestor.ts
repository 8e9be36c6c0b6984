import { OperantError } from '../../../base/errors.ts';
import type { Row } from '../../../model/row.ts';
import { endingAs } from '../../../model/row.ts';
import type { StoreAccess } from '../../../ports/store-access.ts';
import { isChildOf } from './state.ts';

/** A child that ran again by itself would build on steps that an ancestor has undone, as by shipping an order that was refunded. */
export async function whyNotRetriedAlone(access: StoreAccess, row: Row): Promise<OperantError | undefined> {
  for (let child = row; child.features?.parent !== undefined; ) {
    const parent = await access.readOne(child.features.parent);
    if (!parent || !isChildOf(child, parent)) break;
    const state = endingAs(parent) ?? parent.state;
    if (parent.features?.undos !== undefined && (state === 'failed' || state === 'canceled')) {
      const message = `${row.id} belongs to ${parent.id}, which has undone its steps. Retry that, which runs its children again.`;
      return new OperantError('WRONG_STATE', message, { ids: [row.id, parent.id] });
    }
    child = parent;
  }
  return undefined;
}
