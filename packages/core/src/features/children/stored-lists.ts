/** The references and the outcomes of a call's children. Each list is stored in the journal, in parts. */

import { chunkByWeight } from '../../base/async/chunk-by-weight.ts';
import { defined } from '../../base/errors.ts';
import { LIMITS } from '../../base/limits.ts';
import { clip } from '../../base/values/text.ts';
import { withValues } from '../../commit/value-list.ts';
import type { Failure } from '../../model/failure.ts';
import type { Row } from '../../model/row.ts';
import type { StoreAccess } from '../../ports/store-access.ts';
import type { JournalEvent } from '../steps/index.ts';
import { isKind, type Journal } from '../steps/index.ts';

type ListKind = 'children' | 'outcomes';

const CHARACTERS_IN_A_PART = 250_000;

/** The encoded result, why there is none, or null for a child that was deleted. */
export type Outcome = string | Failure | null;

export function outcomeOf(child: Row | undefined): Outcome {
  if (!child) return null;
  const { id, policy, state, reason, errors, result } = child;
  if (state === 'finished' && reason === null) return result ?? '';
  // A child that has finished has a reason only if its result could not be stored.
  const last =
    state === 'finished' ? { name: 'OperantError', code: 'LIMIT_EXCEEDED', message: defined(reason) } : errors.at(-1);
  const error = last && { name: last.name, code: last.code, message: clip(last.message, LIMITS.logLength) };
  return { id, name: policy.name, state, reason, error };
}

export function sizeOfOutcome(outcome: Outcome): number {
  return typeof outcome === 'string'
    ? outcome.length + 3
    : 100 + (outcome?.error?.message.length ?? 0) + (outcome?.reason?.length ?? 0);
}

/** Resolves to the events of the parts. An empty list has one too. */
export function addList(
  journal: Journal,
  kind: ListKind,
  name: string,
  items: readonly Outcome[],
): Promise<JournalEvent[]> {
  const parts = [...chunkByWeight(items, (item) => sizeOfOutcome(item) / CHARACTERS_IN_A_PART)];
  let from = 0;
  return Promise.all(
    (parts.length > 0 ? parts : [[]]).map((part) => {
      from += part.length;
      return journal.add({
        name,
        value: JSON.stringify(part),
        details: { kind, from: from - part.length, count: part.length },
      });
    }),
  );
}

/** The events of the last list that is whole. A crash can leave the first parts of one behind. */
export function lastWholeList(parts: readonly JournalEvent<ListKind>[], count: number): JournalEvent[] | undefined {
  const end = parts.findLastIndex(({ details }) => details.from + details.count === count);
  const start = parts.findLastIndex(({ details }, index) => details.from === 0 && index <= end);
  return end < 0 ? undefined : parts.slice(start, end + 1);
}

export async function loadList<Item extends Outcome>(
  journal: Journal,
  parts: readonly JournalEvent[],
): Promise<Item[]> {
  const lists: Item[][] = [];
  for (const part of parts) lists.push(JSON.parse(await journal.read(part)));
  return lists.flat();
}

/** For a reader that has no run. With no `name`, it gives the references of the children of all calls. */
export async function referencesIn(
  access: StoreAccess,
  events: readonly JournalEvent[],
  name?: string,
): Promise<string[]> {
  const own = name === undefined ? events : events.filter((event) => event.name === name);
  const parts = own.filter((event) => isKind(event, 'children'));
  const call = own.find((event) => isKind(event, 'call'));
  const lists: string[][] = [];
  for await (const [, text] of withValues(
    access,
    name === undefined ? parts : (lastWholeList(parts, call?.details.count ?? 0) ?? []),
  ))
    lists.push(JSON.parse(text));
  return lists.flat();
}
