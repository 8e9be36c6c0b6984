import { hasEnded, type Row, referenceTo } from '../state/row.ts';
import type { Access } from '../store/access.ts';
import type { EntryWrite, RowWrite } from '../store/contract.ts';
import { project } from '../store/read-budget.ts';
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
  /** The writes that make these the key's operations. */
  take(rows: readonly Row[]): EntryWrite[];
}

/** A key is written under each name that its class has had, so that the old code of a rolling deploy sees it too. */
export async function readKey(access: Access, names: readonly string[], key: string): Promise<KeyState> {
  const keys = names.map((name) => keyFor(name, key));
  const entries = await Promise.all(keys.map((own) => access.entry<string[]>(KEY, own)));
  return {
    rows: await rowsOf(
      access,
      entries.toReversed().flatMap((entry) => entry?.data ?? []),
    ),
    take: (rows) =>
      keys.map((own, index) => putEntry({ kind: KEY, key: own, at: 0, data: rows.map(referenceTo) }, entries[index])),
  };
}

async function rowsOf(access: Access, references: readonly string[]): Promise<Row[]> {
  return (await project(access.follow([...new Set(references)]), (row) => row ?? [])).flat();
}

export function holdsAt({ finishedAt, ties }: Row, now: number): boolean {
  return finishedAt === null || (ties?.uniqueFor !== undefined && now < finishedAt + ties.uniqueFor);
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
  return !before || after || key === undefined ? [] : [leaveChore({ task: 'free key', name: before.policy.name, key })];
}

/** Removes a key's entries once their operations are gone. */
export async function freeKey(access: Access, names: readonly string[], key: string): Promise<void> {
  for (const name of names) {
    const entry = await access.entry<string[]>(KEY, keyFor(name, key));
    if (entry && (await rowsOf(access, entry.data)).length === 0) await access.commit([deleteEntry(entry, entry)]);
  }
}
