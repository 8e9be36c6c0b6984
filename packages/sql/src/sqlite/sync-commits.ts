import type Sqlite from 'better-sqlite3';

const FULL = 2;
const POLL_MS = 10;

/** The connections that wait for their transaction to end. */
const changing = new WeakSet<Sqlite.Database>();

/**
 * In WAL mode, better-sqlite3 does not sync a commit by default, so a power cut could lose an operation that was accepted.
 * SQLite lets that setting change only between transactions. Until then each commit is followed by a checkpoint, which
 * syncs the log before COMMIT returns.
 */
export function syncCommitsOf(connection: Sqlite.Database): void {
  const read = (name: string): number => Number(connection.pragma(name, { simple: true }));
  if (changing.has(connection) || read('synchronous') >= FULL) return;
  changing.add(connection);
  const usualPages = read('wal_autocheckpoint');
  connection.pragma('wal_autocheckpoint = 1');
  const timer = setInterval(() => {
    if (connection.inTransaction) return;
    try {
      if (connection.open) connection.exec(`PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = ${usualPages}`);
    } catch {
      // The connection is busy with an iterator.
      return;
    }
    clearInterval(timer);
    changing.delete(connection);
  }, POLL_MS).unref();
}
