import { hasEnded, idIn, type Row, referenceTo } from '../state/row.ts';
import type { Access } from '../store/access.ts';
import type { Entry, EntryWrite, RowWrite } from '../store/contract.ts';
import { deleteEntry, keyFor, putEntry } from '../store/writes.ts';
import { leaveChore } from '../ties/chores.ts';

/**
 * A key's entry lists the operations that took it last. Whether they still hold it is read from their rows, so an
 * ending writes nothing. Whoever takes the key changes the entry, so of two that found it free only one wins.
 */
const KEY = 'key';

export interface KeyState {
  /** Oldest first. There are two where a running holder has a successor. */
  readonly rows: Row[];
  /** The write that makes these the key's operations. */
  take(rows: readonly Row[]): EntryWrite;
}

/** `names` begins with the present name of the class. */
export async function readKey(access: Access, names: readonly string[], key: string): Promise<KeyState> {
  const entries = await Promise.all(names.map((name) => access.entry<string[]>(KEY, keyFor(name, key))));
  return {
    rows: await rowsOf(
      access,
      entries.toReversed().flatMap((entry) => entry?.data ?? []),
    ),
    take: (rows) =>
      putEntry({ kind: KEY, key: keyFor(names[0] as string, key), at: 0, data: rows.map(referenceTo) }, entries[0]),
  };
}

async function rowsOf(access: Access, listed: readonly string[]): Promise<Row[]> {
  if (listed.length === 0) return [];
  const references = [...new Set(listed)];
  const rows = await access.read(references.map(idIn));
  return rows.filter((row, index): row is Row => !!row && referenceTo(row) === references[index]);
}

export function unfinished(rows: readonly Row[]): Row[] {
  return rows.filter((row) => !hasEnded(row.state));
}

/** The one that a key stands for: the newest that has not ended, or else the last to end. */
export function holderAmong(rows: readonly Row[]): Row | undefined {
  return unfinished(rows).at(-1) ?? rows.toSorted((a, b) => (a.finishedAt ?? 0) - (b.finishedAt ?? 0)).at(-1);
}

export function keyConsequences({ before, after }: RowWrite): EntryWrite[] {
  const key = before?.ties?.key;
  if (!before || key === undefined || after?.policy.name === before.policy.name) return [];
  return [leaveChore({ task: 'free key', entry: keyFor(before.policy.name, key) })];
}

/** Removes an entry once its operations are gone, or have passed to another name. */
export async function freeKey(access: Access, key: string): Promise<void> {
  const entry: Entry<string[]> | undefined = await access.entry(KEY, key);
  if (!entry) return;
  const rows = await rowsOf(access, entry.data);
  if (!rows.some(({ policy, ties }) => keyFor(policy.name, ties?.key ?? null) === key))
    await access.commit([deleteEntry(entry, entry)]);
}
