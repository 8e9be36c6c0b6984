import { chunk, memoize, omit, pick } from 'es-toolkit';
import { defined, OperantError } from '../../base/errors.ts';
import { BATCH_WRITES } from '../../commit/batching.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import type { Definition } from '../../definition/definition.ts';
import { RUN_OPTIONS } from '../../definition/options.ts';
import type { FeatureState, Provisional } from '../../model/feature-state.ts';
import { encodePolicy, internPolicy, type Policy } from '../../model/policy.ts';
import type { ClassSettings } from '../../ports/feature.ts';
import { UNORDERED } from '../../ports/store.ts';
import { putEntry } from '../../ports/writes.ts';
import type { FeatureContext } from '../feature.ts';
import { type KeyedClass, type KeyRules, keptFor } from '../keys/index.ts';
import type { WindowedClass } from '../windows/index.ts';

/** The kind of the entry of a class, under each name that it has had. */
export const CLASS = 'class';

export type Rules = NonNullable<Provisional['rules']>;

export interface Declaration {
  readonly policy: string;
  readonly keyRules: KeyRules;
  readonly rules: Rules;
}

/** The parts of a policy that are plain data, so that any producer can take them over. */
export const CLASS_OPTIONS = [...RUN_OPTIONS, 'window', 'keep', 'hasOnFailure'] as const;

/** By option, a text for each of the other rules that a class has. A limit's numbers are left out, since those always come from the class. */
export const rulesOf: (settings: ClassSettings) => Rules = memoize(
  (settings: ClassSettings) => {
    const { limits, keyOf, tagsOf, expires, policy } = settings as Definition & KeyedClass & WindowedClass;
    const rules = {
      limit: limits?.map(({ name, by, order }) => [name, !!by, order]),
      batch: policy.batch,
      key: !!keyOf,
      tags: !!tagsOf,
      expires,
    };
    return Object.fromEntries(
      Object.entries(rules).flatMap(([option, rule]) => (rule ? [[option, JSON.stringify(rule)]] : [])),
    );
  },
  { cache: new WeakMap() as Map<ClassSettings, Rules> },
);

/** The policy with the class's options, but for those that the call gave. */
export function withClassOptions(
  policy: Policy,
  ofClass: Policy,
  features: FeatureState & { uniqueFor?: number },
): Policy {
  const merged: Policy = {
    ...policy,
    ...omit(pick(ofClass, CLASS_OPTIONS), (features.provisional?.own ?? []) as never[]),
  };
  return internPolicy(features.uniqueFor ? keptFor(merged, features.uniqueFor) : merged);
}

/** A schedule is stored under its key at once, so no Operator can apply the class's later. Each tenant's would replace the one before. */
export async function checkKeyOfContract(store: StoreGateway, definition: Definition): Promise<void> {
  const { isContract, policy } = definition;
  if (!isContract || rulesOf(definition).key || !(await store.entry<Declaration>(CLASS, policy.name))?.data.rules.key)
    return;
  const message = `The class ${policy.name} makes a key from its payload, and its contract does not. Give repeat() a key, or update the contract.`;
  throw new OperantError('INVALID_ARGUMENT', message);
}

/** The process that has started last is taken to have the newest code. */
export async function declareClasses({
  connections,
  registry,
}: Pick<FeatureContext, 'connections' | 'registry'>): Promise<void> {
  const store = await connections.store();
  const entries = (await registry.discover()).all.flatMap((definition: Definition & KeyedClass) => {
    const data: Declaration = {
      policy: encodePolicy(definition.policy),
      keyRules: defined(definition.keyRules),
      rules: rulesOf(definition),
    };
    return definition.names.map((key) => ({ kind: CLASS, key, at: UNORDERED, data }));
  });
  for (const some of chunk(entries, BATCH_WRITES)) {
    const stored = await store.driver.entries(
      CLASS,
      some.map(({ key }) => key),
    );
    const changed = some.filter(({ data }, index) => JSON.stringify(data) !== JSON.stringify(stored[index]?.data));
    await store.commitAll(changed.map((entry) => putEntry(entry, 'any')));
  }
}
