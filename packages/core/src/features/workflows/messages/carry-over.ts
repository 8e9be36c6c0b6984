import { sumBy } from 'es-toolkit';
import { appendItems, lengthOfValue, readValues } from '../../../commit/value-list.ts';
import type { FeatureState, InboxCursor } from '../../../model/feature-state.ts';
import type { Row } from '../../../model/row.ts';
import { READ_BYTES } from '../../../ports/read-budget.ts';
import type { EntryWrite } from '../../../ports/store.ts';
import type { StoreAccess } from '../../../ports/store-access.ts';
import type { JournalEvent } from '../journal/events.ts';
import { cursorOf, InboxReader, readInbox } from './inbox.ts';
import { dropInboxTask } from './receipts.ts';

/** What `continueWith` makes of an inbox. */
export type CarryOver = (row: Row) => { state: FeatureState; writes: EntryWrite[] };

/**
 * The unread messages are copied to a new inbox once at least half are read, so a turn costs the same on average, whatever
 * the backlog. Until then, and if a message comes in meanwhile, the inbox stays and its cursor moves.
 */
export async function carryOver(access: StoreAccess, row: Row, taken: readonly JournalEvent[]): Promise<CarryOver> {
  const inbox = row.features?.inbox;
  if (!inbox) return () => ({ state: {}, writes: [] });
  const cursor = await atFirstUnread(access, row, cursorOf(row, taken));
  const moved: ReturnType<CarryOver> = { state: { inboxCursor: cursor }, writes: [] };
  const read = cursor.from + sumBy(cursor.received, ([, count]) => count);
  if (read < inbox.length / 2) return () => moved;

  const unread = (await readInbox(access, inbox, cursor)).filter(({ isRead }) => !isRead);
  if (sumBy(unread, lengthOfValue) > READ_BYTES / 4) return () => moved;
  const values = await readValues(access, unread);
  const { list, writes } = appendItems(
    undefined,
    unread.map(({ name, details }, index) => ({ name, value: values[index], details })),
  );
  const copied: ReturnType<CarryOver> = {
    state: { inbox: list.length > 0 ? list : undefined, inboxCursor: undefined },
    writes: [...writes, dropInboxTask(row.position, inbox, cursor)],
  };
  return ({ features }) => (features?.inbox?.length === inbox.length ? copied : moved);
}

async function atFirstUnread(access: StoreAccess, { features }: Row, cursor: InboxCursor): Promise<InboxCursor> {
  const [reader, received] = [new InboxReader(access, cursor), new Map(cursor.received)];
  let { from } = cursor;
  reading: while (reader.hasMoreIn(features?.inbox)) {
    for (const { name, isRead } of await reader.readPart(features?.inbox)) {
      if (!isRead) break reading;
      received.set(name, (received.get(name) ?? 0) - 1);
      from++;
    }
  }
  return { from, received: [...received].filter(([, count]) => count > 0) };
}
