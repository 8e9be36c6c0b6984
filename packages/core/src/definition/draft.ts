import { andThen, type Eventual } from '../base/async/eventual.ts';
import { checkName, checkTags } from '../base/input/checks.ts';
import { LIMITS } from '../base/limits.ts';
import type { Moment } from '../base/time/when.ts';
import { encode } from '../base/values/codec.ts';
import { internPolicy } from '../model/policy.ts';
import { NONE } from '../model/row.ts';
import type { Draft } from '../model/transitions.ts';
import type { FeatureSet } from '../ports/feature-set.ts';
import type { Definition } from './definition.ts';
import { withGroups } from './grouping.ts';
import { applyOptions, RUN_OPTIONS, type RunOptions } from './options.ts';
import { acceptPayload, encodeDefaults } from './payload.ts';

/** The options of one operation that belong to no feature. */
export interface CoreCallOptions extends RunOptions {
  /** Makes the call safe to repeat: with the same class and payload it returns the existing record. */
  id?: string;
  tags?: readonly string[];
}

export const CORE_CALL_OPTIONS = ['id', 'tags', ...RUN_OPTIONS] as const;

/** Checks the payload and the options of one operation, the features' among them. It touches no store. */
export function prepareDraft(
  features: FeatureSet,
  definition: Definition,
  when: Moment,
  payload: unknown,
  options: CoreCallOptions,
): Eventual<Draft> {
  return andThen(acceptPayload(definition, payload), (accepted) => {
    const { value, output } = accepted;
    const defaults = accepted.defaults && encodeDefaults(accepted);
    const { tagsOf, label } = definition;
    const tags = options.tags === undefined ? NONE : checkTags('tags', options.tags);
    const plain: Draft = {
      id: options.id === undefined ? undefined : checkName('id', options.id),
      policy: applyOptions(definition.policy, options, 'this call'),
      payload: encode('payload', value, LIMITS.payloadBytes),
      value,
      tags: tagsOf ? checkTags('tags', [...checkTags(`tags of ${label}`, tagsOf(output)), ...tags]) : tags,
      when,
      features: defaults ? { defaults } : null,
    };
    const isGrouped = definition.limits || definition.policy.batch;
    const draft = features.prepare(
      isGrouped ? withGroups(plain, definition, output) : plain,
      options,
      definition,
      output,
    );
    return draft.policy === definition.policy ? draft : { ...draft, policy: internPolicy(draft.policy) };
  });
}
