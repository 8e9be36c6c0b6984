import type { Applied, Changes, Entry, StorageWriter } from '@operant/core';
import { ClaimSets } from './claim-sets.ts';
import type { Session } from './database.ts';

/** Reads records by key, and applies changes: all that is needed within a user's transaction. */
export class SqlWriter implements StorageWriter {
  readonly commitsAtOnce: number | undefined;
  readonly isInMemory: boolean | undefined;
  readonly keepsJsonCopies = true;
  protected readonly claimSets = new ClaimSets();

  constructor(private readonly session: Session) {
    this.commitsAtOnce = session.commitsAtOnce;
    this.isInMemory = session.isInMemory;
  }

  rows(ids: readonly string[]): Promise<(string | null)[]> {
    return this.session.rows(ids);
  }

  async values(keys: readonly string[]): Promise<(string | null)[]> {
    const { session } = this;
    const sql = `SELECT key, value FROM ${session.table('long_values')} WHERE key ${session.inList}`;
    const byKey = new Map(
      (await session.query<{ key: string; value: string }>(sql, [keys])).map(({ key, value }) => [key, value]),
    );
    return keys.map((key) => byKey.get(key) ?? null);
  }

  async entries(kind: string, keys: readonly string[]): Promise<(Entry | undefined)[]> {
    if (keys.length === 0) return [];
    const { session } = this;
    const sql = `SELECT kind, key, token, at, data FROM ${session.table('entry_rows')} WHERE kind = ? AND key ${session.inList}`;
    const byKey = new Map(
      (await session.query<Entry<string>>(sql, [kind, keys])).map((entry) => [entry.key, toEntry(entry)]),
    );
    return keys.map((key) => byKey.get(key));
  }

  /** After an error it is not known whether the changes applied, so their claims stay counted. */
  async apply(changes: Changes): Promise<Applied> {
    const claims = this.claimSets.before(changes);
    const applied = await this.session.apply(changes, claims);
    this.claimSets.after(changes, claims, applied === 'applied');
    return applied;
  }
}

export function toEntry(stored: Entry<string>): Entry {
  return { ...stored, data: JSON.parse(stored.data) };
}
