import type { Feature } from '../feature.ts';
import { TOMBSTONE } from './children/tombstones.ts';
import { readInbox, WHOLE_INBOX } from './messages/inbox.ts';
import { RECEIPT, receiptOf } from './messages/receipts.ts';
import type { ClassWithMessages, MessageClassOptions } from './messages/schemas.ts';
import { parseMessages } from './messages/schemas.ts';
import { derivedWrites, WorkflowService } from './service.ts';

export { checkReplay, type ReplayReport } from './check.ts';
export type { ChildRequest } from './children/create.ts';
export { visitAllChildren } from './children/descendants.ts';
export { forgetTask } from './children/forget.ts';
export { isChildOf } from './children/state.ts';
export { dropTombstoneOf, tombstonesBelow } from './children/tombstones.ts';
export { startOfRewind } from './cleanup/rewind.ts';
export { takesMessages } from './messages/append.ts';
export type { ReceiveOptions } from './messages/receive.ts';
export type { MessageClassOptions, MessageSchemas } from './messages/schemas.ts';
export { type Addressee, Sender, type SendOptions } from './messages/sender.ts';
export { WorkflowMethods } from './methods.ts';
export type { Winner } from './race.ts';
export { type Step, stepsOf } from './steps/done-steps.ts';
export type { StepContext, StepOptions, Undo, UndoOption } from './steps/options.ts';
export { type TimelineEntry, timelineOf } from './timeline.ts';
export { WAKE } from './wake-timers.ts';
export { Workflow } from './workflow.ts';

/**
 * Workflows: steps, waits, messages, children and undo. They share one journal for each operation, over which `run()` is
 * replayed. `docs/reference/workflows.md` has the five rules that they keep. It builds on dependencies and keys.
 *
 *   journal/   the events, and what they add up to
 *   replay/    the loop that answers `run()`, and ends its attempt when it must wait
 *   steps/, sleep.ts, messages/, children/, race.ts, patch.ts, continue.ts   one method of `Operation` each
 *   cleanup/   undos, `onFailure` and rewinds
 */
export const workflows: Feature = {
  classOptions: ['messages'],
  keptOnReplace: [
    'inbox',
    'unread',
    'toHandOver',
    'passesOnInherited',
    'parent',
    'parentContinued',
    'generation',
    'wakes',
    'alsoWakes',
  ],

  define: (settings, { messages }: MessageClassOptions): ClassWithMessages =>
    messages === undefined ? settings : { ...settings, messages: parseMessages(settings, messages) },

  derivedWrites,

  exported: { [RECEIPT]: { belongsToOperation: true }, [TOMBSTONE]: {} },

  entriesOf: async (access, { position, features }) =>
    (await readInbox(access, features?.inbox, WHOLE_INBOX)).map(({ details }) => receiptOf(position, details.receipt)),

  createService: (context) => new WorkflowService(context),
};
