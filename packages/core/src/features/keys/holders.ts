import { isNotNil, uniq } from 'es-toolkit';
import { keyFor } from '../../base/values/key-for.ts';
import { followUp } from '../../commit/follow-ups.ts';
import { type FeatureState, NO_FEATURE_STATE } from '../../model/feature-state.ts';
import { hasEnded, type Row, referenceTo } from '../../model/row.ts';
import type { Entry, EntryWrite, RowWrite } from '../../ports/store.ts';
import { UNORDERED } from '../../ports/store.ts';
import type { StoreAccess } from '../../ports/store-access.ts';
import { deleteEntry, putEntry } from '../../ports/writes.ts';
import type { FeatureContext } from '../feature.ts';

/**
 * A key's entry lists the operations that took the key last. Whether they still hold it is read from their rows, so an
 * ending writes nothing here. Whoever takes the key changes the entry, so of two that found it free only one wins.
 */
export const KEY = 'key';

export interface KeyState extends FeatureState {
  /** How long the key stays held after the operation has ended. */
  readonly uniqueFor?: number;
  readonly maxWait?: number;
  /** When the first of the calls was made that this operation has not yet started for. Default: when it was created. */
  readonly firstCallAt?: number;
  /** When the call was made that replaced it last. */
  readonly lastCallAt?: number;
}

export function keyStateOf(row: Row): KeyState {
  return row.features ?? NO_FEATURE_STATE;
}

export interface KeyHolders {
  /** Oldest first. There are several where a running holder has a successor, or a finished one has messages to hand over. */
  readonly rows: Row[];
  /** The writes that give the key to these rows. They lose if anyone else has taken it since it was read. */
  giveTo(rows: readonly Row[]): EntryWrite[];
}

/** A key is written under each name that its class has had, so that the old code of a rolling deploy sees it too. */
export async function readKey(access: StoreAccess, names: readonly string[], key: string): Promise<KeyHolders> {
  const entryKeys = names.map((name) => keyFor(name, key));
  const entries = await Promise.all(entryKeys.map((own) => access.entry<string[]>(KEY, own)));
  const references = entries.toReversed().flatMap((entry) => entry?.data ?? []);
  return {
    rows: references.length === 0 ? [] : await rowsOf(access, references),
    giveTo: (rows) =>
      entryKeys.map((own, index) =>
        putEntry({ kind: KEY, key: own, at: UNORDERED, data: rows.map(referenceTo) }, entries[index]),
      ),
  };
}

export async function keyEntriesOf(access: StoreAccess, { policy, features }: Row): Promise<Entry[]> {
  const entry = features?.key === undefined ? undefined : await access.entry(KEY, keyFor(policy.name, features.key));
  return entry ? [entry] : [];
}

async function rowsOf(access: StoreAccess, references: readonly string[]): Promise<Row[]> {
  return (await access.mapReferenced(uniq(references), (row) => row)).filter(isNotNil);
}

export function holdsKeyAt(row: Row, now: number): boolean {
  const { uniqueFor } = keyStateOf(row);
  return row.finishedAt === null || (uniqueFor !== undefined && now < row.finishedAt + uniqueFor);
}

export function unfinished(rows: readonly Row[]): Row[] {
  return rows.filter((row) => !hasEnded(row.state));
}

/** The operation that a key stands for: the newest that has not ended, or else the last to end. */
export function holderAmong(rows: readonly Row[]): Row | undefined {
  return unfinished(rows).at(-1) ?? rows.toSorted((a, b) => (a.finishedAt ?? 0) - (b.finishedAt ?? 0)).at(-1);
}

/** An operation with this key was deleted, so the key's entry may be obsolete. */
export interface FreeKeyTask {
  readonly task: 'free key';
  readonly name: string;
  readonly key: string;
}

export function freeKeyOnDelete({ before, after }: RowWrite): EntryWrite[] {
  const key = before?.features?.key;
  if (!before || after || key === undefined) return [];
  return [followUp<FreeKeyTask>({ task: 'free key', name: before.policy.name, key })];
}

/** Deletes a key's entries if all their operations are gone. */
export async function freeKey({ connections, registry }: FeatureContext, task: FreeKeyTask): Promise<void> {
  const store = (await connections.store()).noWait;
  for (const name of await registry.namesOf(task.name)) {
    const entry = await store.entry<string[]>(KEY, keyFor(name, task.key));
    if (entry && (await rowsOf(store, entry.data)).length === 0) await store.commit([deleteEntry(entry, entry)]);
  }
}
