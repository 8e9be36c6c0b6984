import { followUp } from '../../commit/follow-ups.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import type { ValueList } from '../../commit/value-list.ts';
import { dropItems, readItems } from '../../commit/value-list.ts';
import type { EntryWrite } from '../../ports/store.ts';
import { deleteEntry } from '../../ports/writes.ts';
import type { Feature } from '../feature.ts';
import type { MessageDetails } from './inbox.ts';
import { RECEIPT, readInbox, receiptOf } from './inbox.ts';

export { type Message, readInbox } from './inbox.ts';
export { type ReceiveOptions, Receiver } from './receiver.ts';
export { Sender, type SendOptions } from './sender.ts';

interface DropInbox {
  readonly task: 'drop inbox';
  readonly position: string;
  readonly inbox: ValueList;
}

/**
 * Messages: `app.send` adds one to the inbox on an operation's row, and `this.receive` takes the oldest of a name. Both the
 * message and a suspension are writes of that row, so whichever comes second sees the other. It builds on waits.
 */
export const messages: Feature = {
  keptOnReplace: ['inbox'],

  derivedWrites({ before, after }): EntryWrite[] {
    const inbox = before?.features?.inbox;
    return inbox && !after ? [followUp<DropInbox>({ task: 'drop inbox', position: before.position, inbox })] : [];
  },

  exported: { [RECEIPT]: { belongsToOperation: true } },
  entriesOf: async (access, row) =>
    (await readInbox(access, row)).map(({ details }) => receiptOf(row.position, details.receipt)),

  createService: ({ connections }) => ({
    followUps: {
      'drop inbox': async (tasks: DropInbox[]) => {
        const store = (await connections.store()).noWait;
        await Promise.all(tasks.map((task) => dropInbox(store, task)));
      },
    },
  }),
};

/** The pages go last, because they name the receipts. */
async function dropInbox(store: StoreGateway, { position, inbox }: DropInbox): Promise<void> {
  const all = await readItems<MessageDetails>(store, inbox);
  const receipts = all.map(({ details }) => deleteEntry(receiptOf(position, details.receipt), 'any'));
  await store.commitAll([...receipts, ...dropItems(inbox)]);
}
