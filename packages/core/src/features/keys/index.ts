import { difference, union } from 'es-toolkit';
import { KeyedMutex } from '../../base/async/keyed-mutex.ts';
import { invalid } from '../../base/errors.ts';
import type { FeatureService } from '../../ports/feature.ts';
import type { DependantDraft } from '../dependencies/index.ts';
import type { Feature } from '../feature.ts';
import { type FreeKeyTask, freeKey, freeKeyOnDelete, KEY, keyEntriesOf } from './holders.ts';
import { type KeyedDraft, withKeys } from './insert-keyed.ts';
import { withKey } from './keyed-draft.ts';
import {
  DEFAULT_KEY_RULES,
  KEY_OPTIONS,
  type KeyCallOptions,
  type KeyClassOptions,
  type KeyedClass,
  parseKey,
  parseKeyRules,
} from './options.ts';
import { withinMaxWait } from './replace.ts';
import { retakeKey } from './retake.ts';

export { holderAmong, type KeyHolders, keyStateOf, readKey, unfinished } from './holders.ts';
export type { KeyedDraft } from './insert-keyed.ts';
export { withKeyRulesOfClass } from './keyed-draft.ts';
export { type ByKey, isByKey, rowsByKey } from './lookup.ts';
export {
  KEY_OPTIONS,
  type Key,
  type KeyCallOptions,
  type KeyClassOptions,
  type KeyedClass,
  type KeyRules,
  keptFor,
  withoutKey,
} from './options.ts';
export { takeKeyLate } from './take-late.ts';

/** Keys: of the operations of a class that have the same key, only one is unfinished at a time. It builds on dependencies. */
export const keys: Feature = {
  classOptions: KEY_OPTIONS,
  callOptions: KEY_OPTIONS,

  define(settings, options: KeyClassOptions<unknown>): KeyedClass {
    const { key } = options;
    if (key !== undefined && typeof key !== 'function')
      throw invalid(`key in ${settings.label}`, key, 'must be a function: (payload) => payload.userId.');
    return { ...settings, keyOf: key, keyRules: parseKeyRules(DEFAULT_KEY_RULES, options, settings.label) };
  },

  prepare(draft: DependantDraft, options: KeyCallOptions, settings: KeyedClass, payload): KeyedDraft {
    const key = parseKey(options, settings, payload);
    if (key === undefined) return draft;
    const rules = parseKeyRules(settings.keyRules ?? DEFAULT_KEY_RULES, options, 'this call');
    return withKey(draft, { key, names: settings.names }, rules);
  },

  onCreate: withinMaxWait,
  derivedWrites: freeKeyOnDelete,
  exported: {
    [KEY]: {
      belongsToOperation: true,
      merge: (stored: string[], imported: string[]) => union(stored, imported).sort(),
      rivals: (stored: string[], imported: string[]) => difference(stored, imported),
    },
  },
  entriesOf: keyEntriesOf,

  createService(context): FeatureService {
    const mutex = new KeyedMutex();
    return {
      insert: (insertion, next) => next(withKeys(insertion, mutex, context.rules.keptOnReplace)),
      beforeActivation: (row, { isRelease }) => retakeKey(context, row, !!isRelease),
      followUps: { 'free key': (tasks: FreeKeyTask[]) => Promise.all(tasks.map((task) => freeKey(context, task))) },
    };
  },
};
