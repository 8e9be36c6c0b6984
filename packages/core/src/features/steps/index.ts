import { followUp } from '../../commit/follow-ups.ts';
import { dropList } from '../../commit/paged-list.ts';
import type { FeatureState } from '../../model/feature-state.ts';
import type { EntryWrite } from '../../ports/store.ts';
import type { Feature } from '../feature.ts';

export { runStep } from './journal.ts';
export { type Step, stepsOf } from './stored.ts';

interface DropSteps {
  readonly task: 'drop steps';
  readonly steps: FeatureState['steps'];
}

/** Steps: `this.step()` stores the result of a part of `run()`, so that a later attempt does not do that part again. */
export const steps: Feature = {
  /** The results are pages of their own, which must go when their operation is deleted or replaced. */
  derivedWrites({ before, after }): EntryWrite[] {
    const list = before?.features?.steps;
    return list && !after?.features?.steps ? [followUp<DropSteps>({ task: 'drop steps', steps: list })] : [];
  },

  createService: ({ connections }) => ({
    followUps: {
      'drop steps': async (tasks: DropSteps[]) =>
        (await connections.store()).noWait.commitAll(tasks.flatMap((task) => dropList(task.steps))),
    },
  }),
};
