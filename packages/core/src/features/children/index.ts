import type { Feature } from '../feature.ts';
import { ChildService } from './service.ts';
import { childFollowUps } from './tasks.ts';

export { Caller } from './caller.ts';
export type { ChildRequest } from './create.ts';
export { unfinishedChildOf, visitAllChildren } from './descendants.ts';
export { forgetTask } from './forget.ts';
export { isChildOf } from './state.ts';
export { lastWholeList, referencesIn } from './stored-lists.ts';

/**
 * Children: `this.call` and `this.callMany` store operations, and wait for their ends. The parent watches one unfinished
 * child of each call, so the others end at no cost to it. It builds on waits and on dependencies.
 */
export const children: Feature = {
  keptOnReplace: ['parent', 'generation', 'wakes'],
  derivedWrites: childFollowUps,
  createService: (context) => new ChildService(context),
};
