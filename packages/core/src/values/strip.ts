/**
 * Finds the keys of an input that its schema ignores. Standard Schema has no way to ask, and a key that the
 * output lacks may have been used by a transform. So it is found by trial: a key is ignored if the output is
 * the same without it.
 */
import { isDeepStrictEqual, types } from 'node:util';
import { LIMITS } from '../input/limits.ts';
import { isPlainObject } from './codec.ts';

/** Keys that are still in doubt after this many trials are kept. Only a transform that uses hundreds gets there. */
const MOST_TRIALS = 400;
const MEMBERS_TRIED_APART = 16;

/** A key of the input that the output lacks. */
export interface Suspect {
  readonly holder: object;
  readonly key: string;
  /** Its path, with all the members of a list alike. */
  readonly pattern: string;
}

/** Gives undefined if the input is not valid. */
export type Trial = (input: unknown) => Promise<{ readonly value: unknown } | undefined>;

export function findSuspects(input: unknown, output: unknown): Suspect[] {
  const suspects: Suspect[] = [];
  let seen: Set<unknown> | undefined;
  const visit = (before: unknown, after: unknown, pattern: string, depth: number): void => {
    if (seen?.has(before) || depth > LIMITS.depth) return;
    const members = isPlainObject(before) ? before : membersOf(before);
    const others = (membersOf(after) ?? (typeof after === 'object' ? after : null) ?? {}) as Record<string, unknown>;
    if (depth > 0) seen = (seen ?? new Set()).add(before);
    // Where keys were dropped or renamed, one whose value differs may only share its name with a new one.
    let reshaped = false;
    if (members === before && !Array.isArray(before))
      for (const key in members) reshaped ||= !Object.hasOwn(others, key);
    for (const key in members) {
      const member = (members as Record<string, unknown>)[key];
      const isNested = typeof member === 'object' && member !== null && member !== others[key];
      const lacking =
        reshaped &&
        (!Object.hasOwn(others, key) ||
          (isNested ? typeof others[key] !== 'object' || Array.isArray(others) : member !== others[key]));
      const path = lacking || isNested ? `${pattern}.${Array.isArray(members) ? '*' : key}` : '';
      if (lacking) suspects.push({ holder: before as object, key, pattern: path });
      if (isNested) visit(member, lacking ? undefined : others[key], path, depth + 1);
    }
  };
  if (typeof input === 'object' && input !== output) visit(input, output, '', 0);
  return suspects;
}

/** Tries all the suspects at once, which is usually right, and otherwise halves them. */
export async function strip(input: unknown, output: unknown, suspects: Suspect[], trial: Trial): Promise<unknown> {
  let [kept, dropped]: [unknown, Suspect[]] = [input, []];
  const groups = [suspects];
  for (let trials = 0; trials < Math.min(groups.length, MOST_TRIALS); trials++) {
    const group = groups[trials] as Suspect[];
    const candidate = without(input, [...dropped, ...group]);
    const result = await trial(candidate);
    // A second output for the whole input shows which parts differ anyway, such as a default of the time.
    if (
      result &&
      (isDeepStrictEqual(result.value, output) ||
        agrees(result.value, output, (await trial(input))?.value, LIMITS.depth))
    ) {
      [kept, dropped] = [candidate, [...dropped, ...group]];
    } else groups.push(...halves(group));
  }
  return kept;
}

function halves(group: Suspect[]): Suspect[][] {
  const patterns = [...new Set(group.map(({ pattern }) => pattern))];
  // A key that many members of a list need is taken to be needed by all.
  if (patterns.length === 1 && (group.length === 1 || group.length > MEMBERS_TRIED_APART)) return [];
  const firstPatterns = new Set(patterns.slice(0, patterns.length / 2));
  const isFirst = ({ pattern }: Suspect, index: number): boolean =>
    patterns.length > 1 ? firstPatterns.has(pattern) : index < group.length / 2;
  return [group.filter(isFirst), group.filter((suspect, index) => !isFirst(suspect, index))];
}

/** Whether `value` equals `a` wherever `a` and `b` are equal. */
function agrees(value: unknown, a: unknown, b: unknown, depth: number): boolean {
  if (isDeepStrictEqual(a, b)) return isDeepStrictEqual(value, a);
  const [own, first, second] = [value, a, b].map(
    (side) => (isPlainObject(side) ? side : membersOf(side)) as Record<string, unknown> | undefined,
  );
  if (!own || !first || !second || depth === 0) return typeof value === typeof a && (value === null) === (a === null);
  return Object.keys({ ...own, ...first }).every((key) => agrees(own[key], first[key], second[key], depth - 1));
}

function membersOf(value: unknown): unknown[] | undefined {
  return Array.isArray(value) ? value : types.isSet(value) || types.isMap(value) ? [...value.values()] : undefined;
}

function without(input: unknown, suspects: readonly Suspect[]): unknown {
  const keysOf = new Map<unknown, Set<string>>();
  for (const { holder, key } of suspects) keysOf.set(holder, (keysOf.get(holder) ?? new Set<string>()).add(key));
  const copies = new Map<unknown, unknown>();
  const copy = (value: unknown, depth: number): unknown => {
    if (typeof value !== 'object' || depth > LIMITS.depth) return value;
    if (copies.has(value)) return copies.get(value);
    const inner = (member: unknown): unknown => copy(member, depth + 1);
    // An object is noted before its members are copied, so that a cycle through it closes.
    const own: Record<string, unknown> = isPlainObject(value) ? { ...value } : {};
    copies.set(value, isPlainObject(value) ? own : value);
    for (const key of Object.keys(own)) {
      if (keysOf.get(value)?.has(key)) delete own[key];
      else own[key] = inner(own[key]);
    }
    if (Array.isArray(value)) copies.set(value, value.map(inner));
    if (types.isSet(value)) copies.set(value, new Set([...value].map(inner)));
    if (types.isMap(value)) copies.set(value, new Map([...value].map(([key, member]) => [key, inner(member)])));
    return copies.get(value);
  };
  return copy(input, 0);
}
