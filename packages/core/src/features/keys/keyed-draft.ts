import { invalid } from '../../base/errors.ts';
import type { DependantDraft } from '../dependencies/index.ts';
import type { KeyState } from './holders.ts';
import type { KeyedDraft } from './insert-keyed.ts';
import { type KeyRules, keptFor } from './options.ts';

export function withKey(
  draft: DependantDraft,
  { key, names }: { key: string; names: readonly string[] },
  { replaces, maxWait, uniqueFor }: KeyRules,
): KeyedDraft {
  if (replaces && draft.dependencyIds)
    throw invalid('ifExists', 'replace', 'cannot go with after: an operation that is replaced keeps its dependencies.');
  const features: KeyState = {
    ...draft.features,
    key,
    uniqueFor: uniqueFor || undefined,
    maxWait: replaces ? maxWait : undefined,
  };
  const policy = uniqueFor > 0 ? keptFor(draft.policy, uniqueFor) : draft.policy;
  return { ...draft, policy, features, keyRequest: { key, names, replaces } };
}

/** For the draft of a contract. `own` names the options that the call itself gave, which stay. */
export function withKeyRulesOfClass(draft: KeyedDraft, ofClass: KeyRules, own: readonly string[]): KeyedDraft {
  if (!draft.keyRequest) return draft;
  const { maxWait, uniqueFor = 0 }: KeyState = draft.features ?? {};
  return withKey(draft, draft.keyRequest, {
    replaces: own.includes('ifExists') ? draft.keyRequest.replaces : ofClass.replaces,
    maxWait: own.includes('maxWait') ? maxWait : ofClass.maxWait,
    uniqueFor: own.includes('uniqueFor') ? uniqueFor : ofClass.uniqueFor,
  });
}
