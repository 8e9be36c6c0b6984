import { closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { CALL_TIMEOUT_MS, describeThrown, fault, OperantError, sleep } from '@operant/core';
import Sqlite from 'better-sqlite3';

const POLL_MS = 60;
/** The log is cut back to this size after a checkpoint. SQLite makes one when the log has about as much. */
const LOG_BYTES = 4_200_000;

const FOREIGN_TABLE = "SELECT 1 FROM sqlite_schema WHERE tbl_name NOT GLOB 'operant*' AND tbl_name NOT GLOB 'sqlite_*'";

export const SQLITE_NOW = "CAST(unixepoch('subsec') * 1000 AS integer)";

/** SQLite has no lists, so a list is passed as JSON. */
export function bindable(parameters: readonly unknown[]): unknown[] {
  return parameters.map((value) => (Array.isArray(value) ? JSON.stringify(value) : value));
}

/** What reading rows and applying changes need of a connection. */
export type Statements = Pick<SqliteFile, 'prepare'>;

/** One connection to a SQLite file that other processes use too. */
export class SqliteFile {
  readonly #statements = new Map<string, Sqlite.Statement>();
  readonly #watchers = new Set<() => void>();
  #poller: NodeJS.Timeout | undefined;

  private constructor(
    readonly path: string,
    readonly connection: Sqlite.Database,
  ) {}

  static async open(path: string, synchronous: 'FULL' | 'NORMAL'): Promise<SqliteFile> {
    let file: SqliteFile;
    try {
      // Payloads are private. SQLite gives its side files the mode of this one.
      mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
      createIfMissing(path);
      // SQLite's own wait for a lock would block the event loop, so `call` does the waiting.
      file = new SqliteFile(path, new Sqlite(path, { timeout: 0 }));
    } catch (error) {
      throw fault('INVALID_CONFIG', `Cannot open the SQLite file ${path}`, error);
    }
    await file.setUp(() => {
      // The mode belongs to the file, and WAL would have the app's own connections stop syncing their commits.
      const isShared = file.prepare(FOREIGN_TABLE).get();
      const mode = file.connection.pragma(isShared ? 'journal_mode' : 'journal_mode = WAL', { simple: true });
      // In the other modes, NORMAL risks the whole file.
      file.connection.pragma(`synchronous = ${mode === 'wal' ? synchronous : 'FULL'}`);
      file.connection.pragma(`journal_size_limit = ${LOG_BYTES}`);
      file.connection.pragma('temp_store = MEMORY');
    });
    return file;
  }

  static inMemory(): SqliteFile {
    return new SqliteFile(':memory:', new Sqlite(':memory:'));
  }

  prepare(sql: string): Sqlite.Statement {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.connection.prepare(sql);
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  /** Runs `work` on a later turn, so that a stream of calls starves no timer. Tries again while the file is locked. */
  async call<T>(work: () => T): Promise<T> {
    // A test's fake timers would never give that turn.
    if (!this.connection.memory) await nextTurn();
    for (let waited = 0; ; ) {
      try {
        return work();
      } catch (error) {
        if (error instanceof OperantError) throw error;
        const code = describeThrown(error).code ?? '';
        const hasMadeRoom = code === 'SQLITE_FULL' && waited === 0 && this.#emptyLog();
        if (!hasMadeRoom && (!code.startsWith('SQLITE_BUSY') || waited > CALL_TIMEOUT_MS)) {
          const lasting = /NOTADB|CORRUPT|READONLY|CANTOPEN/.test(code);
          throw fault(lasting ? 'INVALID_CONFIG' : 'UNAVAILABLE', `Cannot use the SQLite file ${this.path}`, error);
        }
      }
      const began = performance.now();
      await sleep(1 + Math.random() * 2);
      waited += Math.min(performance.now() - began, 100);
    }
  }

  /** A call that is part of opening: if it fails, the connection is closed. */
  async setUp(work: () => void): Promise<void> {
    try {
      await this.call(work);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** Takes the write lock first, so that the work never finds it taken halfway. `work` may roll back. */
  transaction<T>(work: () => T): T {
    this.prepare('BEGIN IMMEDIATE').run();
    try {
      const result = work();
      if (this.connection.inTransaction) this.prepare('COMMIT').run();
      return result;
    } finally {
      if (this.connection.inTransaction) this.prepare('ROLLBACK').run();
    }
  }

  /** Calls back soon after another connection has written to the file. Returns a way to stop. */
  watch(onChange: () => void): () => void {
    this.#watchers.add(onChange);
    let seen: unknown;
    this.#poller ??= setInterval(() => {
      const version = this.#version();
      if (version !== seen) for (const watcher of this.#watchers) watcher();
      seen = version;
    }, POLL_MS);
    return () => {
      this.#watchers.delete(onChange);
      if (this.#watchers.size > 0) return;
      clearInterval(this.#poller);
      this.#poller = undefined;
    };
  }

  close(): void {
    clearInterval(this.#poller);
    this.connection.close();
  }

  /** On a full disk the log may hold the room that a write needs. Returns whether it was given back. */
  #emptyLog(): boolean {
    try {
      return this.connection.pragma('wal_checkpoint(TRUNCATE)', { simple: true }) === 0;
    } catch {
      return false;
    }
  }

  /** A file that cannot be read counts as changed. The watcher's own call then reports why. */
  #version(): unknown {
    try {
      return this.prepare('PRAGMA data_version').pluck().get();
    } catch {
      return Symbol();
    }
  }
}

/** An existing file is never opened here: closing any descriptor would drop the locks that this process holds on it. */
function createIfMissing(path: string): void {
  try {
    closeSync(openSync(path, 'wx', 0o600));
  } catch (error) {
    if (describeThrown(error).code !== 'EEXIST') throw error;
  }
}
