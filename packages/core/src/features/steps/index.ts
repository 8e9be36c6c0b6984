import { followUp } from '../../commit/follow-ups.ts';
import type { ValueList } from '../../commit/value-list.ts';
import { dropItems } from '../../commit/value-list.ts';
import type { EntryWrite } from '../../ports/store.ts';
import type { Feature } from '../feature.ts';

export {
  doneSteps,
  isKind,
  type JournalEvent,
  kindOf,
  type NewEvent,
  orderOf,
  readJournal,
  roundOf,
} from './events.ts';
export { FRAMES, isWithin } from './frames.ts';
export { Journal } from './journal.ts';
export { type Answer, LAST, never, type Purpose, Replay } from './replay.ts';
export { type StepOptions, Steps, type Undo } from './steps.ts';
export { type Step, stepsOf } from './stored.ts';

interface DropSteps {
  readonly task: 'drop steps';
  readonly steps: ValueList;
}

/**
 * Steps: `this.step()` stores the result of a part of `run()` in the operation's journal, so that a later attempt does not
 * do that part again. Waits, messages, children and undos are built on the same journal.
 */
export const steps: Feature = {
  /** The journal's pages must go when their operation is deleted or replaced. A parent's journal lists the children to release, so the children feature drops that one. */
  derivedWrites({ before, after }): EntryWrite[] {
    const list: ValueList | undefined = before?.features?.steps;
    const mustDrop = (list?.pages || list?.long) && !after?.features?.steps && !before?.features?.children;
    return mustDrop ? [followUp<DropSteps>({ task: 'drop steps', steps: list })] : [];
  },

  createService: ({ connections }) => ({
    followUps: {
      'drop steps': async (tasks: DropSteps[]) =>
        (await connections.store()).noWait.commitAll(tasks.flatMap((task) => dropItems(task.steps))),
    },
  }),
};
