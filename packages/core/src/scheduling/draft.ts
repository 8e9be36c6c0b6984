import type { Definition } from '../definition/definition.ts';
import { applyOptions, RUN_OPTIONS } from '../definition/options.ts';
import { acceptPayload } from '../definition/payload.ts';
import { DEPENDENCY_OPTIONS, type Dependencies, parseDependencies } from '../dependencies/options.ts';
import { invalid, OperantError } from '../errors.ts';
import { checkKeys, checkName, checkTags, checkText } from '../input/checks.ts';
import { LIMITS } from '../input/limits.ts';
import { DEFAULT_KEY_RULES, KEY_OPTIONS, keptFor, parseKey, parseKeyRules } from '../keys/options.ts';
import { shared } from '../state/policy.ts';
import { NONE } from '../state/row.ts';
import type { Ties } from '../state/ties.ts';
import type { Draft } from '../state/transitions.ts';
import { keyFor } from '../store/writes.ts';
import { type Moment, NOW, parseWhen } from '../time/when.ts';
import { encode } from '../values/codec.ts';
import { andThen, type Eventual } from '../values/eventual.ts';
import { parseExpires } from '../windows/options.ts';
import type { ItemOptions, ScheduleItem } from './options.ts';

export const ITEM_OPTIONS = ['id', 'tags', ...RUN_OPTIONS, ...KEY_OPTIONS, 'expires', ...DEPENDENCY_OPTIONS] as const;
const ITEM_KEYS = ['payload', 'at', ...ITEM_OPTIONS];

export interface Prepared extends Draft {
  /** What `payload` encodes. */
  readonly value: unknown;
  readonly definition: Definition;
  /** Whether it takes the place of the holder of its key. */
  readonly replaces: boolean;
  readonly dependencies: Dependencies | undefined;
}

/** Checks everything about one operation. Touches no store. */
export function prepare(
  definition: Definition,
  when: Moment,
  payload: unknown,
  options: ItemOptions,
): Eventual<Prepared> {
  return andThen(acceptPayload(definition, payload), ({ value, output }) => {
    const { keyOf, tagsOf, label } = definition;
    const key = parseKey(options, keyOf && ((): unknown => keyOf(output)), definition.keyRules, label);
    const { replaces, uniqueFor } =
      key === undefined ? DEFAULT_KEY_RULES : parseKeyRules(definition.keyRules, options, 'this call');
    const dependencies =
      options.after === undefined && options.afterFailure === undefined ? undefined : parseDependencies(options);
    if (replaces && dependencies)
      throw invalid('ifExists', 'replace', 'cannot go with after: it swaps only the payload and the time.');
    const overridden = applyOptions(definition.policy, options, 'this call');
    const policy = uniqueFor > 0 ? keptFor(overridden, uniqueFor) : overridden;
    const tags = options.tags === undefined ? NONE : checkTags('tags', options.tags);
    return {
      id: options.id === undefined ? undefined : checkName('id', options.id),
      policy: policy === definition.policy ? policy : shared(policy),
      payload: encode('payload', value, LIMITS.payloadBytes),
      tags: tagsOf ? checkTags('tags', [...checkTags(`tags of ${label}`, tagsOf(output)), ...tags]) : tags,
      when,
      ties: tiesOf(definition, output, options, key, uniqueFor),
      value,
      definition,
      replaces,
      dependencies,
    };
  });
}

/** For what a schedule makes. Each tick is an operation of its own, so it takes no key. */
export async function prepareTick(definition: Definition, payload: unknown, options: ItemOptions): Promise<Prepared> {
  return prepare({ ...definition, keyOf: undefined, keyRules: DEFAULT_KEY_RULES }, NOW, payload, options);
}

function tiesOf(
  definition: Definition,
  payload: unknown,
  options: ItemOptions,
  key: string | undefined,
  uniqueFor: number,
): Ties | null {
  const { policy, groupOf, label } = definition;
  const expires = options.expires === undefined ? definition.expires : parseExpires('expires', options.expires);
  if (key === undefined && !expires && !policy.limit) return null;
  const group = groupOf && checkText(`The group that the limit of ${label} made from its payload`, groupOf(payload));
  return {
    key,
    uniqueFor: uniqueFor || undefined,
    expires,
    group,
    line: policy.limit ? keyFor(policy.name, group ?? null) : undefined,
  };
}

function prepareItem(definition: Definition, item: ScheduleItem<unknown>): Eventual<Prepared> {
  checkKeys('An item', item, ITEM_KEYS);
  return prepare(definition, item.at === undefined ? NOW : parseWhen('at', item.at), item.payload, item);
}

/** Checks all the items before any is stored. */
export async function prepareAll(definition: Definition, items: Iterable<ScheduleItem<unknown>>): Promise<Prepared[]> {
  const drafts: Prepared[] = [];
  try {
    for (const item of items) {
      const draft = prepareItem(definition, item);
      drafts.push(draft instanceof Promise ? await draft : draft);
    }
  } catch (error) {
    if (!(error instanceof OperantError)) throw error;
    const message = `Nothing was stored, because of items[${drafts.length}]. ${error.message}`;
    throw Object.assign(new OperantError(error.code, message, { cause: error }), { index: drafts.length });
  }
  return drafts;
}
