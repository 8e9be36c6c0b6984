import type { Entry, Outcome, Row, Transaction, Write, Writer } from '@operant/core';
import { fitting } from '@operant/core';
import { chunk } from 'es-toolkit';
import { ROW, ROW_OR_OUTLINE, type StoredRow, shareOf, sizeLeftOut, toEntry, toRow } from './columns.ts';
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
    const texts = await this.#textsOf(ids, shareOf(ids.length));
    // Reading a row apart only to see that it is no outline would cost more than this test does.
    const sizes = texts.map((text) => (text?.includes('\t>') ? sizeLeftOut(toRow(text)) : 0));
    const taken = fitting(texts, (_, index) => sizes[index] ?? 0);
    const outlined = ids.slice(0, taken.length).filter((_, index) => sizes[index]);
    const whole = await this.#textsOf(outlined);
    return taken.map((text, index) => (sizes[index] ? (whole.shift() ?? null) : text));
  }

  commit(groups: readonly Transaction[]): Promise<Outcome[]> {
    return commit(this.session, groups, (writes) => this.#tokens(writes));
  }

  async entries(kind: string, keys: readonly string[]): Promise<(Entry | undefined)[]> {
    const sql = `SELECT kind, key, token, at, data FROM ${this.entriesTable} WHERE kind = ? AND key ${this.session.inList}`;
    const entries = (await this.session.query<Entry<string>>(sql, [kind, keys])).map(toEntry);
    const byKey = new Map(entries.map((entry) => [entry.key, entry]));
    return keys.map((key) => byKey.get(key));
  }

  /** For each outline, its whole row, or undefined if it has changed meanwhile. Other rows stay as they are. */
  async withoutOutlines(rows: Row[]): Promise<(Row | undefined)[]> {
    const texts = await this.#textsOf(rows.filter(sizeLeftOut).map(({ id }) => id));
    if (texts.length === 0) return rows;
    const whole = new Map(texts.flatMap((text) => (text === null ? [] : toRow(text))).map((row) => [row.token, row]));
    return rows.map((row) => (sizeLeftOut(row) ? whole.get(row.token) : row));
  }

  /** Rows that are larger than `largest` come as outlines. */
  async #textsOf(ids: readonly string[], largest?: number): Promise<(string | null)[]> {
    const isWhole = largest === undefined || ids.length === 1;
    const sql = `SELECT ${isWhole ? ROW : ROW_OR_OUTLINE} FROM ${this.operationsTable} WHERE id ${this.session.inList}`;
    const byId = new Map<string, string>();
    for (const some of chunk(ids, READ_AT_ONCE)) {
      for (const { row } of await this.session.query<StoredRow>(sql, isWhole ? [some] : [largest, some]))
        byId.set(row.slice(0, row.indexOf('\t')), row);
    }
    return ids.map((id) => byId.get(id) ?? null);
  }

  async #tokens(writes: Write[]): Promise<(string | undefined)[]> {
    const tokens = new Map<Write, string | undefined>();
    for (const kind of new Set(writes.map((write) => write.kind))) {
      const ofKind = writes.filter((write) => write.kind === kind);
      const keys = ofKind.map((write) => write.key);
      const [table, key] = kind === undefined ? [this.operationsTable, 'id'] : [this.entriesTable, 'key'];
      const records = await this.session.query<{ key: string; token: string }>(
        `SELECT ${key} AS key, token FROM ${table} WHERE ${key} ${this.session.inList}${kind === undefined ? '' : ' AND kind = ?'}`,
        kind === undefined ? [keys] : [keys, kind],
      );
      const found = new Map(records.map(({ key, token }) => [key, token]));
      for (const write of ofKind) tokens.set(write, found.get(write.key));
    }
    return writes.map((write) => tokens.get(write));
  }
}
