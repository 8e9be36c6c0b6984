import type { Definition } from '../definition/decorator.ts';
import { applyOptions, RUN_OPTIONS } from '../definition/options.ts';
import { acceptPayload, andThen, type Eventual } from '../definition/payload.ts';
import { OperantError } from '../errors.ts';
import { checkKeys, checkName, checkTags } from '../input/checks.ts';
import { LIMITS } from '../input/limits.ts';
import { NONE } from '../state/row.ts';
import type { Draft } from '../state/transitions.ts';
import { type Moment, NOW, parseWhen } from '../time/when.ts';
import { encode } from '../values/codec.ts';
import type { ItemOptions, ScheduleItem } from './options.ts';

export const ITEM_OPTIONS = ['id', 'tags', ...RUN_OPTIONS] as const;
const ITEM_KEYS = ['payload', 'at', ...ITEM_OPTIONS];

export interface Prepared extends Draft {
  /** What `payload` encodes. */
  readonly value: unknown;
}

/** Checks everything about one operation. Touches no store. */
export function prepare(
  definition: Definition,
  when: Moment,
  payload: unknown,
  options: ItemOptions,
): Eventual<Prepared> {
  const policy = applyOptions(definition.policy, options, 'this call');
  const id = options.id === undefined ? undefined : checkName('id', options.id);
  const tags = options.tags === undefined ? NONE : checkTags('tags', options.tags);
  return andThen(acceptPayload(definition, payload), ({ value, output }) => ({
    id,
    policy,
    payload: encode('payload', value, LIMITS.payloadBytes),
    tags: definition.tagsOf
      ? checkTags('tags', [...checkTags(`tags of ${definition.label}`, definition.tagsOf(output)), ...tags])
      : tags,
    when,
    value,
  }));
}

export function prepareItem(definition: Definition, item: ScheduleItem<unknown>): Eventual<Prepared> {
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
