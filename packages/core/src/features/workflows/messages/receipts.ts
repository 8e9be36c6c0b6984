/** Receipts, by which a message that is sent again is stored once. */

import { hash } from 'node:crypto';
import { chunk } from 'es-toolkit';
import { DAY, HOUR } from '../../../base/time/duration.ts';
import { BATCH_WRITES } from '../../../commit/batching.ts';
import { FOLLOW_UP, followUp } from '../../../commit/follow-ups.ts';
import type { StoreGateway } from '../../../commit/gateway.ts';
import type { ValueList } from '../../../commit/value-list.ts';
import { dropItems } from '../../../commit/value-list.ts';
import type { InboxCursor } from '../../../model/feature-state.ts';
import { TOKEN_LENGTH } from '../../../model/ids.ts';
import type { EntryWrite, NewEntry } from '../../../ports/store.ts';
import { UNORDERED } from '../../../ports/store.ts';
import type { StoreAccess } from '../../../ports/store-access.ts';
import { deleteEntry, setTimer } from '../../../ports/writes.ts';
import { readInbox, WHOLE_INBOX } from './inbox.ts';

/** Each message in an inbox has an entry of this kind. */
export const RECEIPT = 'receipt';

/** How long an id counts where no inbox has its message any more: for a key, and after `continueWith`. */
export const ID_LIFETIME = 7 * DAY;

export function receiptOf(position: string, receipt: string): NewEntry {
  return { kind: RECEIPT, key: `${position}/${receipt}`, at: UNORDERED, data: null };
}

/** A receipt that expires is a follow-up task with nothing to do, which an Operator deletes when it is due. Its key is a hash, since it outlives an erasure. */
export function expiringReceipt(subject: readonly string[], until: number, before: 'any' | undefined): EntryWrite {
  return setTimer(
    { kind: FOLLOW_UP, key: expiringKeyOf(subject), at: until, data: { task: 'forget receipt' } },
    before,
  );
}

export async function hasExpiringReceipt(access: StoreAccess, subject: readonly string[]): Promise<boolean> {
  return !!(await access.entry(FOLLOW_UP, expiringKeyOf(subject)));
}

function expiringKeyOf(subject: readonly string[]): string {
  return hash('sha256', JSON.stringify(subject), 'base64url');
}

/** An inbox that no row holds any more. */
export interface DropInbox {
  readonly task: 'drop inbox';
  readonly position: string;
  readonly inbox: ValueList;
  /** Set if its operation goes on, with the unread messages in a new inbox. */
  readonly cursor?: InboxCursor;
}

export function dropInboxTask(position: string, inbox: ValueList, cursor?: InboxCursor): EntryWrite {
  return followUp<DropInbox>({ task: 'drop inbox', position, inbox, cursor });
}

/** The pages go last, because they name the receipts. */
export async function dropInbox(store: StoreGateway, { position, inbox, cursor }: DropInbox): Promise<void> {
  const now = store.clock.now();
  const unread = cursor ? (await readInbox(store, inbox, cursor)).filter(({ isRead }) => !isRead) : [];
  const kept = new Set(unread.map(({ index }) => index));
  const gone = (await readInbox(store, inbox, WHOLE_INBOX)).filter(({ index }) => !kept.has(index));
  const writesFor = (receipt: string): EntryWrite[] => {
    // A message with no id has a token, which matters only to a call whose reply was lost.
    const lifetime = receipt.length === TOKEN_LENGTH && !receipt.startsWith('[') ? HOUR : ID_LIFETIME;
    const removal = deleteEntry(receiptOf(position, receipt), 'any');
    return cursor ? [removal, expiringReceipt([position, receipt], now + lifetime, 'any')] : [removal];
  };
  for (const some of chunk(gone, BATCH_WRITES / 2))
    await store.commit(some.flatMap(({ details }) => writesFor(details.receipt)));
  await store.commitAll(dropItems(inbox));
}
