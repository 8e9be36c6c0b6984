import type { Provisional } from '../../model/feature-state.ts';
import type { Draft } from '../../model/transitions.ts';
import type { FeatureService } from '../../ports/feature.ts';
import type { Feature } from '../feature.ts';
import { KEY_OPTIONS } from '../keys/index.ts';
import { Adoption } from './adoption.ts';
import { CLASS_OPTIONS, declareClasses, rulesOf } from './declarations.ts';

export { Conformer } from './conformer.ts';
export { checkKeyOfContract, declareClasses } from './declarations.ts';

/**
 * The class decides, whatever a producer's contract says. An Operator _declares_ the options of its classes in the store, and a
 * client applies those to what it stores. Rules that need the class's functions, such as `by` and `key`, a client can only compare.
 * If they differ, or nothing is declared yet, it stores the operation as _provisional_, and an Operator applies them before it is queued.
 */
export const contracts: Feature = {
  prepare(draft, options: Record<string, unknown>, settings): Draft {
    if (!settings.isContract) return draft;
    const provisional: Provisional = {
      own: [...CLASS_OPTIONS, ...KEY_OPTIONS].filter((option) => options[option] !== undefined),
      rules: rulesOf(settings),
    };
    return { ...draft, features: { ...draft.features, provisional } };
  },

  createService(context): FeatureService {
    const adoption = new Adoption(context);
    return {
      onOperatorStart: async () => (context.isTestKit ? undefined : declareClasses(context)),
      applyClasses: (rows) => (rows ? adoption.adoptDue(rows) : adoption.adoptAll()),
    };
  },
};
