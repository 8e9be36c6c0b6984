import { invalid } from '../../base/errors.ts';
import { checkChoice, checkText } from '../../base/input/checks.ts';
import { type Duration, parseDuration } from '../../base/time/duration.ts';
import { DEFAULT_KEEP, END_STATES, type Policy } from '../../model/policy.ts';
import type { ClassSettings } from '../../ports/feature.ts';

export type Key = string | number;

export interface KeyOptions {
  /** If the key is held: `'keep'` returns the holder's record, and `'replace'` gives it this payload and time. Default `'keep'`. */
  ifExists?: 'keep' | 'replace';
  /** With `'replace'`: the operation is due at most this long after the first call, however often it is replaced. */
  maxWait?: Duration;
  /** How long the key stays held after the operation has ended. Default: not at all. */
  uniqueFor?: Duration;
}

export interface KeyClassOptions<Payload> extends KeyOptions {
  /** Makes the key of each operation that is not given one. Only one unfinished operation can have a key. */
  key?: (payload: Payload) => Key;
}

export interface KeyCallOptions extends KeyOptions {
  /** Any text. Only one unfinished operation of the class can have it. */
  key?: Key;
}

export const KEY_OPTIONS = ['key', 'ifExists', 'maxWait', 'uniqueFor'] as const;

export interface KeyRules {
  readonly replaces: boolean;
  readonly maxWait?: number | undefined;
  readonly uniqueFor: number;
}

export interface KeyedClass extends ClassSettings {
  readonly keyOf?: (payload: unknown) => unknown;
  readonly keyRules?: KeyRules;
}

/** The class as if it had no options for keys. */
export function withoutKey<Settings extends KeyedClass>(settings: Settings): Settings {
  return { ...settings, keyOf: undefined, keyRules: undefined };
}

export const DEFAULT_KEY_RULES: KeyRules = { replaces: false, uniqueFor: 0 };

export function parseKeyRules(base: KeyRules, { ifExists, maxWait, uniqueFor }: KeyOptions, where: string): KeyRules {
  const replaces =
    ifExists === undefined
      ? base.replaces
      : checkChoice(`ifExists in ${where}`, ifExists, ['keep', 'replace']) === 'replace';
  if (maxWait !== undefined && !replaces)
    throw invalid(
      `maxWait in ${where}`,
      maxWait,
      "it bounds how long replacing can put an operation off, and so needs ifExists: 'replace'.",
    );
  return {
    replaces,
    maxWait: maxWait === undefined ? base.maxWait : parseDuration(`maxWait in ${where}`, maxWait),
    uniqueFor: uniqueFor === undefined ? base.uniqueFor : parseDuration(`uniqueFor in ${where}`, uniqueFor),
  };
}

/** Gives undefined where the call and the class name no key. */
export function parseKey(
  options: KeyCallOptions,
  { keyOf, keyRules, label }: KeyedClass,
  payload: unknown,
): string | undefined {
  if (options.key !== undefined) return checkText('key', options.key);
  if (keyOf) return checkText(`The key that ${label} made from its payload`, keyOf(payload));
  if (options.ifExists === undefined && (options.uniqueFor ?? options.maxWait) === undefined && !keyRules?.uniqueFor)
    return undefined;
  throw invalid('key', undefined, `ifExists, maxWait and uniqueFor need one. Give it in the call, or in ${label}.`);
}

/** A key is held by its operation's row, so the row must be kept for at least `uniqueFor`. */
export function keptFor(policy: Policy, uniqueFor: number): Policy {
  const keep = { ...policy.keep };
  for (const state of END_STATES) {
    const time = keep[state] === undefined ? DEFAULT_KEEP[state] : keep[state];
    if (time !== null) keep[state] = Math.max(time, uniqueFor);
  }
  return { ...policy, keep };
}
