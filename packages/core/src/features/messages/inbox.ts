import type { Item } from '../../commit/value-list.ts';
import { readItems } from '../../commit/value-list.ts';
import type { Row } from '../../model/row.ts';
import { type NewEntry, UNORDERED } from '../../ports/store.ts';
import type { StoreAccess } from '../../ports/store-access.ts';

/** Each message has an entry of this kind, so that one which is sent again is stored once. */
export const RECEIPT = 'receipt';

export interface MessageDetails {
  /** When it was sent. */
  readonly at: number;
  /** With the position of its operation, this gives the key of its receipt. */
  readonly receipt: string;
}

export type Message = Item<MessageDetails>;

export function receiptOf(position: string, receipt: string): NewEntry {
  return { kind: RECEIPT, key: `${position}/${receipt}`, at: UNORDERED, data: null };
}

/** The messages from an index on, oldest first. Those that were received stay in the inbox, and the journal counts them. */
export function readInbox(access: StoreAccess, { features }: Row, from = 0): Promise<Message[]> {
  return readItems<MessageDetails>(access, features?.inbox, from);
}
