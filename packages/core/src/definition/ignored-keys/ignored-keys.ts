/**
 * Finds the keys of an input that its schema ignores, so that they are not stored. Standard Schema has no way to ask,
 * and a key that the output lacks may have been used by a transform. So the schema validates the input again while
 * its reads are watched. A key that it asks for is kept, and one that it never reads is dropped.
 *
 * Watching cannot follow a key through a copy, such as a preprocessor's. The copied keys that the output lacks are dropped
 * only if it is exactly the same without them all, and with a value that no schema could use in their place. A schema that
 * uses one of them may use another at another time, so then all are kept.
 */
import { isDeepStrictEqual, types } from 'node:util';
import { andThen, type Eventual } from '../../base/async/eventual.ts';
import { LIMITS } from '../../base/limits.ts';
import { isPlainObject } from '../../base/values/codec.ts';
import { type InputKey, type Members, without } from './rebuild.ts';
import { WatchedInput } from './watch-reads.ts';

/** It fits no type that can be stored, and throws when it is joined to a text or compared by size. */
const UNUSABLE = Symbol('a value that is not to be used');

/** A key of the input that the output lacks, or has with another value. */
interface Suspect extends InputKey {
  readonly isInOutput: boolean;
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
  const visit = (before: unknown, after: unknown, depth: number): void => {
    if (seen?.has(before) || depth > LIMITS.depth) return;
    const hasKeys = isPlainObject(before);
    const members = (hasKeys ? before : membersOf(before)) as Members | undefined;
    const others = (membersOf(after) ?? (typeof after === 'object' ? after : null) ?? {}) as Members;
    if (depth > 0) seen = (seen ?? new Set()).add(before);
    for (const key in members) {
      const [member, other] = [members[key], others[key]];
      if (member === other && Object.hasOwn(others, key)) continue;
      const isNested = typeof member === 'object' && member !== null;
      const isSuspect = hasKeys && !(isNested && typeof other === 'object' && !Array.isArray(others));
      if (isSuspect) suspects.push({ holder: before, key, isInOutput: Object.hasOwn(others, key) });
      if (isNested) visit(member, other, depth + 1);
    }
  };
  if (typeof input === 'object' && input !== output) visit(input, output, 0);
  return suspects;
}

function membersOf(value: unknown): unknown[] | undefined {
  return Array.isArray(value) ? value : types.isSet(value) || types.isMap(value) ? [...value.values()] : undefined;
}

async function dropByTrial(
  input: unknown,
  output: unknown,
  unread: readonly Suspect[],
  copied: readonly Suspect[],
  trial: Trial,
): Promise<{ value: unknown }> {
  const givesSameOutput = async (candidate: unknown): Promise<boolean> => {
    const result = await trial(candidate);
    return !!result && isDeepStrictEqual(result.value, output);
  };
  const lacking = copied.filter(({ isInOutput }) => !isInOutput);
  const areIgnored =
    lacking.length > 0 &&
    (await givesSameOutput(without(input, lacking))) &&
    (await givesSameOutput(without(input, lacking, UNUSABLE)));
  return { value: without(input, areIgnored ? [...unread, ...lacking] : unread) };
}
