import type { Entry, Group, Row, Write, Writer } from '@operant/core';
import { inParts } from '@operant/core';
import { ROW, type StoredRow, toEntry, toRow } from './columns.ts';
import { commit } from './commit.ts';
import type { Session } from './database.ts';

const READ_AT_ONCE = 5000;

/** Reads records by key, and commits: all that is needed within a user's transaction. */
export class SqlWriter implements Writer {
  readonly commitsAtOnce: number | undefined;
  readonly isInMemory: boolean | undefined;
  protected readonly operationsTable: string;
  protected readonly entriesTable: string;

  constructor(private readonly session: Session) {
    this.commitsAtOnce = session.commitsAtOnce;
    this.isInMemory = session.isInMemory;
    this.operationsTable = session.table('operations');
    this.entriesTable = session.table('entries');
  }

  async read(ids: readonly string[]): Promise<(Row | undefined)[]> {
    return (await this.readPacked(ids)).map((text) => (text === null ? undefined : toRow(text)));
  }

  async readPacked(ids: readonly string[]): Promise<(string | null)[]> {
    const sql = `SELECT ${ROW} FROM ${this.operationsTable} WHERE id ${this.session.inList}`;
    const byId = new Map<string, string>();
    for (const some of inParts(ids, READ_AT_ONCE)) {
      for (const { row } of await this.session.query<StoredRow>(sql, [some]))
        byId.set(row.slice(0, row.indexOf('\t')), row);
    }
    return ids.map((id) => byId.get(id) ?? null);
  }

  commit(groups: readonly Group[]): Promise<boolean[]> {
    return commit(this.session, groups, (writes) => this.#tokens(writes));
  }

  async entries(kind: string, keys: readonly string[]): Promise<(Entry | undefined)[]> {
    const entries = await this.selectEntries(`kind = ? AND key ${this.session.inList}`, [kind, keys]);
    const byKey = new Map(entries.map((entry) => [entry.key, entry]));
    return keys.map((key) => byKey.get(key));
  }

  protected async selectEntries(where: string, parameters: Parameters<Session['query']>[1]): Promise<Entry[]> {
    const sql = `SELECT kind, key, token, at, data FROM ${this.entriesTable} WHERE ${where}`;
    return (await this.session.query<Entry<string>>(sql, parameters)).map(toEntry);
  }

  async #tokens(writes: Write[]): Promise<(string | undefined)[]> {
    const tokens = new Map<Write, string | undefined>();
    for (const kind of new Set(writes.map((write) => write.kind))) {
      const ofKind = writes.filter((write) => write.kind === kind);
      const keys = ofKind.map((write) => write.key);
      const records = await (kind === undefined ? this.read(keys) : this.entries(kind, keys));
      for (const [index, write] of ofKind.entries()) tokens.set(write, records[index]?.token);
    }
    return writes.map((write) => tokens.get(write));
  }
}
