/**
 * An index of running operations would cost two index writes for each. Instead, the operations that are claimed together
 * are stored as one row of `claims`, in the same transaction. A set may list operations that have since ended, so a reader
 * checks each against its head. The process that stored a set deletes it once it has seen all of its members end, and
 * readers trim the rest.
 */

import type { Changes } from '@operant/core';
import { ChangeSet, leaseIn, newToken } from '@operant/core';
import { uniq } from 'es-toolkit';
import type { ClaimSetChanges, Database } from './database.ts';

/** The sets of one lease and millisecond. */
interface OpenSets {
  readonly keys: string[];
  running: number;
}

/** Deleting sets some at a time spares most commits a statement. */
const REMOVED_AT_ONCE = 16;
/** Beyond this many, the oldest are left to readers. Their members have most likely been ended by another process. */
const MOST_REMEMBERED = 2000;

export function newSetKey(lease: string): string {
  return `${lease}/${newToken()}`;
}

/** Keeps count of the sets that this process has stored. */
export class ClaimSets {
  readonly #open = new Map<string, OpenSets>();
  #emptied: string[] = [];

  /** Members are counted before the commit is sent. A count that is too high only leaves a set to the readers. */
  before({ claimsMade }: Changes): ClaimSetChanges {
    const added: ClaimSetChanges['added'] = { keys: [], ids: [] };
    for (const { lease, startedAt, ids, isCopy } of claimsMade) {
      const key = newSetKey(lease);
      added.keys.push(key);
      added.ids.push(ids.join('\t'));
      // Other processes copy claims of the same lease and time, so a count of those that end would be too high.
      if (!isCopy) this.note(key, lease, startedAt, ids.length);
    }
    for (const name of this.#open.keys()) {
      if (this.#open.size <= MOST_REMEMBERED) break;
      this.#open.delete(name);
    }
    return { added, removed: this.#emptied.length >= REMOVED_AT_ONCE ? this.#emptied.splice(0) : [] };
  }

  /** For a set that this process stores. */
  note(key: string, lease: string, startedAt: number, size: number): void {
    const open = this.#open.get(`${lease}/${startedAt}`) ?? { keys: [], running: 0 };
    this.#open.set(`${lease}/${startedAt}`, open);
    open.keys.push(key);
    open.running += size;
  }

  /** `changes` is what was sent, and `claims` what `before` gave for it. */
  after(changes: Changes, claims: ClaimSetChanges, hasApplied: boolean): void {
    if (!hasApplied) this.#emptied.push(...claims.removed);
    for (const { lease, startedAt, ids } of hasApplied ? changes.claimsEnded : changes.claimsMade) {
      const open = this.#open.get(`${lease}/${startedAt}`);
      if (!open) continue;
      open.running -= ids.length;
      if (open.running > 0) continue;
      this.#open.delete(`${lease}/${startedAt}`);
      this.#emptied.push(...open.keys);
    }
  }
}

/** The ids of running operations by lease: for one lease, or for all. */
export async function readClaims(database: Database, only: string | undefined): Promise<Map<string, string[]>> {
  const table = database.table('claims');
  const sets = await database.query<{ key: string; ids: string }>(
    `SELECT key, ids FROM ${table} WHERE key > ? AND key < ?`,
    only ? [`${only}/`, `${only}0`] : ['', '~'],
  );
  const members = uniq(sets.flatMap(({ ids }) => ids.split('\t')));
  const sql = `SELECT id, substr(head, 1, 100) AS head FROM ${database.table('operation_rows')} WHERE id ${database.inList}`;
  const heads = members.length > 0 ? await database.query<{ id: string; head: string | null }>(sql, [members]) : [];
  const leases = new Map(heads.map(({ id, head }) => [id, leaseIn(head ?? '')]));

  const claims = new Map<string, Set<string>>();
  const trimmed: ClaimSetChanges = { added: { keys: [], ids: [] }, removed: [] };
  for (const { key, ids } of sets) {
    const [lease, listed] = [key.slice(0, key.lastIndexOf('/')), ids.split('\t')];
    const running = listed.filter((id) => leases.get(id) === lease);
    for (const id of running) claims.set(lease, (claims.get(lease) ?? new Set<string>()).add(id));
    if (running.length > listed.length / 2) continue;
    trimmed.removed.push(key);
    if (running.length === 0) continue;
    // The new key follows from the old, so two readers that trim one set leave one.
    trimmed.added.keys.push(`${key}+`);
    trimmed.added.ids.push(running.join('\t'));
  }
  // Trimming only saves later work, and a reader may have no right to write.
  if (trimmed.removed.length > 0) void database.apply(new ChangeSet([]), trimmed).catch(() => {});
  return new Map([...claims].map(([lease, ids]) => [lease, [...ids]]));
}
