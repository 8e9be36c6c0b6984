/** Pins a user's transaction. It imports no driver, so an app has it at hand before it has connected. */

import type { PinnedTransaction } from '@operant/core';
import type Sqlite from 'better-sqlite3';
import { syncCommitsOf } from './sync-commits.ts';

/** SQLite gives a transaction no id. But a savepoint ends with its transaction, so one that is still there proves it. */
interface Marker {
  readonly name: string;
  /** How many calls are under way. They share one savepoint, since releasing one releases those after it too. */
  calls: number;
}

const markers = new WeakMap<object, Marker>();
let made = 0;

export interface PinnedSqlite extends PinnedTransaction {
  readonly tx: unknown;
  /** Whether the connection is still in the transaction that it was in at the call. */
  isOpen(): boolean;
}

/** What is no connection in a transaction is refused later, by the store, which can say what is wrong with it. */
export function pinSqlite(tx: unknown): PinnedSqlite {
  const connection = tx as Sqlite.Database | null;
  if (!connection?.inTransaction) return { tx, isOpen: () => false, release: () => {} };
  syncCommitsOf(connection);
  const known = markers.get(connection);
  const marker = known && renew(connection, known) ? known : { name: `operant_call_${++made}`, calls: 0 };
  if (marker !== known) connection.exec(`SAVEPOINT ${marker.name}`);
  markers.set(connection, marker);
  marker.calls++;
  return {
    tx,
    isOpen: () => renew(connection, marker),
    release: () => {
      if (--marker.calls > 0 || markers.get(connection) !== marker) return;
      markers.delete(connection);
      release(connection, marker);
    },
  };
}

/** Gives whether the savepoint was there. Only releasing it tells that. */
function release(connection: Sqlite.Database, { name }: Marker): boolean {
  try {
    connection.exec(`RELEASE ${name}`);
    return true;
  } catch {
    return false;
  }
}

function renew(connection: Sqlite.Database, marker: Marker): boolean {
  return release(connection, marker) && !!connection.exec(`SAVEPOINT ${marker.name}`);
}
