import { invalid } from '../errors.ts';
import { checkChoice, checkText } from '../input/checks.ts';
import { DEFAULT_KEEP, type EndState, type Policy } from '../state/policy.ts';
import { type Duration, parseDuration } from '../time/duration.ts';

export type Key = string | number;

export interface KeyOptions {
  /** If the key is held: `'keep'` returns the holder's record, and `'replace'` gives it this payload and time. Default `'keep'`. */
  ifExists?: 'keep' | 'replace';
  /** How long the key stays held after the operation has ended. Default: not at all. */
  uniqueFor?: Duration;
}

export const KEY_OPTIONS = ['key', 'ifExists', 'uniqueFor'] as const;

export interface KeyRules {
  readonly replaces: boolean;
  readonly uniqueFor: number;
}

export const DEFAULT_KEY_RULES: KeyRules = { replaces: false, uniqueFor: 0 };

export function parseKeyRules(base: KeyRules, { ifExists, uniqueFor }: KeyOptions, where: string): KeyRules {
  return {
    replaces:
      ifExists === undefined
        ? base.replaces
        : checkChoice(`ifExists in ${where}`, ifExists, ['keep', 'replace']) === 'replace',
    uniqueFor: uniqueFor === undefined ? base.uniqueFor : parseDuration(`uniqueFor in ${where}`, uniqueFor),
  };
}

/** Gives undefined where the call and the class name no key. */
export function parseKey(
  options: KeyOptions & { key?: Key },
  derive: (() => unknown) | undefined,
  { uniqueFor }: KeyRules,
  label: string,
): string | undefined {
  if (options.key !== undefined) return checkText('key', options.key);
  if (derive) return checkText(`The key that ${label} made from its payload`, derive());
  if (options.ifExists === undefined && options.uniqueFor === undefined && uniqueFor === 0) return undefined;
  throw invalid('key', undefined, `ifExists and uniqueFor need one. Give it in the call, or in ${label}.`);
}

/** The record is what holds the key, so it is kept for as long as that. */
export function keptFor(policy: Policy, uniqueFor: number): Policy {
  const keep = { ...policy.keep };
  for (const state of Object.keys(DEFAULT_KEEP) as EndState[]) {
    const time = keep[state] === undefined ? DEFAULT_KEEP[state] : keep[state];
    if (time !== null) keep[state] = Math.max(time, uniqueFor);
  }
  return { ...policy, keep };
}
