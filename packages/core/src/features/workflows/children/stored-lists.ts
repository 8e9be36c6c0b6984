/** The references and the outcomes of a call's children. Each list is stored in the journal, in parts. */

import { chunkByWeight } from '../../../base/async/chunk-by-weight.ts';
import { defined } from '../../../base/errors.ts';
import { LIMITS } from '../../../base/limits.ts';
import { clip } from '../../../base/values/text.ts';
import { withValues } from '../../../commit/value-list.ts';
import type { Failure } from '../../../model/failure.ts';
import type { Row } from '../../../model/row.ts';
import type { StoreAccess } from '../../../ports/store-access.ts';
import type { JournalEvent } from '../journal/events.ts';
import type { Added, Journal } from '../journal/journal.ts';

const CHARACTERS_IN_A_PART = 250_000;

/** The encoded result, why there is none, or null for a child that was deleted. */
export type Outcome = string | Failure | null;

export function outcomeOf(child: Row | undefined): Outcome {
  if (!child) return null;
  const { id, policy, state, reason, errors, result } = child;
  if (state === 'finished' && reason === null) return result ?? '';
  // A child that has finished has a reason only if its result could not be stored.
  const last = state === 'finished' ? undefined : errors.at(-1);
  const error = last && { name: last.name, code: last.code, message: clip(last.message, LIMITS.logLength) };
  return { id, name: policy.name, state, reason, error };
}

export function sizeOfOutcome(outcome: Outcome): number {
  return typeof outcome === 'string'
    ? outcome.length + 3
    : 100 + (outcome?.error?.message.length ?? 0) + (outcome?.reason?.length ?? 0);
}

/** Gives the event of the last part. An empty list has one too. */
export function addList(
  journal: Journal,
  name: string,
  details: { readonly kind: 'children' | 'outcomes'; readonly failures?: number },
  items: readonly Outcome[],
): Added {
  const parts = [...chunkByWeight(items, (item) => sizeOfOutcome(item) / CHARACTERS_IN_A_PART)];
  let from = 0;
  const added = (parts.length > 0 ? parts : [[]]).map((part) => {
    from += part.length;
    return journal.add({
      name,
      value: JSON.stringify(part),
      details: { ...details, from: from - part.length, count: part.length },
    });
  });
  return defined(added.at(-1));
}

export async function loadList<Item extends Outcome>(
  journal: Journal,
  parts: readonly JournalEvent[],
): Promise<Item[]> {
  const lists: Item[][] = [];
  for (const part of parts) lists.push(JSON.parse(await journal.read(part)));
  return lists.flat();
}

/** The references in these parts of lists of children, for a reader that has no run. */
export async function referencesIn(access: StoreAccess, parts: readonly JournalEvent[]): Promise<string[]> {
  const lists: string[][] = [];
  for await (const [, text] of withValues(access, parts)) lists.push(JSON.parse(text));
  return lists.flat();
}
