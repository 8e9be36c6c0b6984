import type { Row } from '../../model/row.ts';
import type { FeatureService } from '../../ports/feature.ts';
import type { Feature } from '../feature.ts';
import { dependencyFollowUps, type LinkTask, type NotifyTask } from './follow-ups.ts';
import { type DependantDraft, insertWithDependencies } from './insert.ts';
import { Linker } from './link.ts';
import { notifyDependants } from './notify.ts';
import { type DependencyOptions, parseDependencies } from './options.ts';
import { dependantThatNeeds, retainForDependants } from './retention.ts';
import type { DependencyState } from './state.ts';

export { linkTask } from './follow-ups.ts';
export type { DependantDraft } from './insert.ts';
export { checkDependencies } from './insert.ts';
export { addDependants } from './link.ts';
export type { DependencyOptions } from './options.ts';
export { dependenciesForRun, dependenciesOf } from './records.ts';
export { releaseRetained } from './retention.ts';
export { awaitedBy, awaiting, dependencyStateOf } from './state.ts';

/**
 * Dependencies: an operation scheduled with `after` (the dependant) waits until those operations (its dependencies) have
 * ended. The dependant is linked, which means that it is noted on each dependency. When a dependency ends, a follow-up
 * task has its dependants read their dependencies' rows and move on.
 */
export const dependencies: Feature = {
  callOptions: ['after', 'afterFailure'],
  keptOnReplace: ['after', 'met', 'afterFailure', 'spares', 'dependants', 'watched'],

  prepare(draft, options: DependencyOptions): DependantDraft {
    const awaited =
      options.after === undefined && options.afterFailure === undefined ? undefined : parseDependencies(options);
    if (!awaited) return draft;
    const features: DependencyState = { ...draft.features, afterFailure: awaited.afterFailure };
    return { ...draft, features, dependencyIds: awaited.ids };
  },

  derivedWrites: dependencyFollowUps,

  createService(context): FeatureService {
    const { connections } = context;
    const linker = new Linker(context);
    return {
      insert: (insertion, next) => insertWithDependencies(linker, context.logger, insertion, next),

      async beforeDelete(rows, by): Promise<readonly Row[]> {
        const store = await connections.store();
        if (by === 'pruning') return retainForDependants(store, rows);
        const neededBy = await Promise.all(rows.map((row) => dependantThatNeeds(store, row, false)));
        return rows.filter((_, index) => !neededBy[index]);
      },

      followUps: {
        link: async (tasks: LinkTask[]) =>
          (await connections.store()).mapRows(
            tasks.flatMap(({ ids }) => ids),
            (dependant) => dependant && linker.link(dependant).then(() => {}),
          ),
        notify: async (tasks: NotifyTask[]) => notifyDependants((await connections.store()).noWait, context, tasks),
      },
    };
  },
};
