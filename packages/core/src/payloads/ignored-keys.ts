/**
 * Finds the keys of an input that its schema ignores, so that they are not stored. Standard Schema has no way to ask,
 * and a key that the output lacks may have been used by a transform. So the schema validates the input again while
 * its reads are watched. A key that it asks for is kept, and one that it never reads is dropped.
 *
 * Watching cannot follow a key through a copy, such as a preprocessor's. Such a key is dropped only if the output is
 * exactly the same both without it and with a value that no schema could use. In any doubt it is kept.
 */
import { isDeepStrictEqual, types } from 'node:util';
import { LIMITS } from '../input/limits.ts';
import { isPlainObject } from '../values/codec.ts';
import { andThen, type Eventual } from '../values/eventual.ts';
import { type Fields, type InputKey, without } from './rebuild.ts';
import { WatchedInput } from './watch-reads.ts';

/** Copied keys that are still in doubt after this many trials are kept. Only a transform that uses hundreds gets there. */
const MOST_TRIALS = 400;
const MEMBERS_TRIED_APART = 16;
/** It fits no type that can be stored, and throws when it is joined to a text or compared by size. */
const UNUSABLE = Symbol('a value that is not to be used');

/** A key of the input that the output lacks, or has with another value. */
interface Suspect extends InputKey {
  /** Its path, with all the members of a list alike. */
  readonly pattern: string;
}

/** Gives the schema's output, or undefined if it refuses the input or throws. */
export type Trial = (input: unknown) => Eventual<{ readonly value: unknown } | undefined>;

/** `output` is what the schema made of `input`. The result is boxed, so that a payload with a `then` is not awaited. */
export function withoutIgnoredKeys(input: unknown, output: unknown, trial: Trial): Eventual<{ value: unknown }> {
  const suspects = findSuspects(input, output);
  if (suspects.length === 0) return { value: input };
  const watched = new WatchedInput(input);
  return andThen(trial(watched.value), (result) => {
    // A schema that cannot take a proxy, as structuredClone cannot, has copied its input.
    if (!result) return dropByTrial(input, output, [], suspects, trial);
    watched.noteOutput(result.value);
    const unread = suspects.filter((suspect) => watched.readingOf(suspect) === 'unread');
    const listed = suspects.filter((suspect) => watched.readingOf(suspect) === 'listed');
    if (listed.length > 0) return dropByTrial(input, output, unread, listed, trial);
    return { value: unread.length > 0 ? without(input, unread) : input };
  });
}

function findSuspects(input: unknown, output: unknown): Suspect[] {
  const suspects: Suspect[] = [];
  let seen: Set<unknown> | undefined;
  const visit = (before: unknown, after: unknown, pattern: string, depth: number): void => {
    if (seen?.has(before) || depth > LIMITS.depth) return;
    const hasKeys = isPlainObject(before);
    const members = (hasKeys ? before : membersOf(before)) as Fields | undefined;
    const others = (membersOf(after) ?? (typeof after === 'object' ? after : null) ?? {}) as Fields;
    if (depth > 0) seen = (seen ?? new Set()).add(before);
    for (const key in members) {
      const [member, other] = [members[key], others[key]];
      if (member === other && Object.hasOwn(others, key)) continue;
      const isNested = typeof member === 'object' && member !== null;
      const isSuspect = hasKeys && !(isNested && typeof other === 'object' && !Array.isArray(others));
      const path = `${pattern}.${hasKeys ? key : '*'}`;
      if (isSuspect) suspects.push({ holder: before, key, pattern: path });
      if (isNested) visit(member, other, path, depth + 1);
    }
  };
  if (typeof input === 'object' && input !== output) visit(input, output, '', 0);
  return suspects;
}

function membersOf(value: unknown): unknown[] | undefined {
  return Array.isArray(value) ? value : types.isSet(value) || types.isMap(value) ? [...value.values()] : undefined;
}

/** Tries all the suspects at once, which is usually right, and otherwise halves them. */
async function dropByTrial(
  input: unknown,
  output: unknown,
  unread: readonly Suspect[],
  suspects: Suspect[],
  trial: Trial,
): Promise<{ value: unknown }> {
  const givesSameOutput = async (candidate: unknown): Promise<boolean> => {
    const result = await trial(candidate);
    return !!result && isDeepStrictEqual(result.value, output);
  };
  let dropped = unread;
  // An output that differs from one validation to the next can prove nothing.
  const groups = (await givesSameOutput(input)) ? [suspects] : [];
  for (let trials = 0; trials < Math.min(groups.length, MOST_TRIALS); trials++) {
    const group = groups[trials] as Suspect[];
    const isIgnored =
      (await givesSameOutput(without(input, [...dropped, ...group]))) &&
      (await givesSameOutput(without(input, group, UNUSABLE)));
    if (isIgnored) dropped = [...dropped, ...group];
    else groups.push(...halves(group));
  }
  return { value: without(input, dropped) };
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
