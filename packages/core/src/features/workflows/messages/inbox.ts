/**
 * An operation's inbox is a list on its row that only grows. The messages of a name are received in order, so which of them
 * are unread follows from how many of each name have been received.
 */

import type { Item, ValueList } from '../../../commit/value-list.ts';
import { readItems } from '../../../commit/value-list.ts';
import type { InboxCursor } from '../../../model/feature-state.ts';
import type { Row } from '../../../model/row.ts';
import type { StoreAccess } from '../../../ports/store-access.ts';
import type { JournalEvent, MessageKind } from '../journal/events.ts';

/** An inbox is read in parts that grow from this size, since most often its first unread message is wanted. */
const FIRST_PART = 16;

export interface MessageDetails {
  /** When it was sent. */
  readonly at: number;
  /** With the position of its operation, this gives the key of its receipt. */
  readonly receipt: string;
  /** The messages of format 2 have none. What is stored for one that is not `plain` is a `Parcel`. */
  readonly kind?: MessageKind;
  /** Set if it was sent with no value. It is stored as `true`, since `receive` gives undefined for a timeout. */
  readonly isEmpty?: true;
}

export interface Message extends Item<MessageDetails> {
  readonly isRead: boolean;
}

/** The encoded value of a message that was sent with `start`, and the operation to start if it is left unread. */
export type Parcel<Start = unknown> = readonly [value: string, start: Start];

/** The encoded value of a message, from what is stored for it. */
export function valueIn({ kind = 'plain' }: MessageDetails, text: string): string {
  return kind === 'plain' ? text : (JSON.parse(text) as Parcel)[0];
}

/** For an unread message. Inherited ones do not always go on, since a chain of operations that receive none would never end. */
export function goesToSuccessor({ kind }: MessageDetails, passesOnInherited: boolean): boolean {
  return kind === 'start' || (kind === 'inherited' && passesOnInherited);
}

/** What has been received: by the runs before the last `continueWith`, and by the events that are `taken`. */
export function cursorOf({ features }: Row, taken: readonly JournalEvent[]): InboxCursor {
  const received = new Map(features?.inboxCursor?.received);
  for (const { name } of taken) received.set(name, (received.get(name) ?? 0) + 1);
  return { from: features?.inboxCursor?.from ?? 0, received: [...received] };
}

/** Goes through an inbox, from a cursor on. */
export class InboxReader {
  /** By name, how many of the messages that are still to be met have been received. */
  readonly #received: Map<string, number>;
  #next: number;
  #partSize = FIRST_PART;

  constructor(
    private readonly access: StoreAccess,
    { from, received }: InboxCursor,
  ) {
    this.#next = from;
    this.#received = new Map(received);
  }

  hasMoreIn(inbox: ValueList | undefined): boolean {
    return this.#next < (inbox?.length ?? 0);
  }

  /** The next messages, oldest first. */
  async readPart(inbox: ValueList | undefined, size: number = this.#partSize): Promise<Message[]> {
    const items = await readItems<MessageDetails>(this.access, inbox, this.#next, size);
    // With no item, the inbox has been dropped.
    this.#next = items.length > 0 ? this.#next + items.length : Infinity;
    this.#partSize *= 8;
    return items.map((item) => {
      const left = this.#received.get(item.name) ?? 0;
      if (left > 0) this.#received.set(item.name, left - 1);
      return { ...item, isRead: left > 0 };
    });
  }
}

/** All the messages from a cursor on, oldest first. */
export function readInbox(access: StoreAccess, inbox: ValueList | undefined, cursor: InboxCursor): Promise<Message[]> {
  return new InboxReader(access, cursor).readPart(inbox, Infinity);
}

export const WHOLE_INBOX: InboxCursor = { from: 0, received: [] };
