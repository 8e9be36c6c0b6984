import { Socket } from 'node:net';
import { CALL_TIMEOUT_MS, describeThrown, fault, isCertificateError, OperantError, within } from '@operant/core';
import pg from 'pg';
import { describePostgres } from './address.ts';
import { CANCEL_AFTER_MS, CancelingClient, type ClientConfig } from './client.ts';

export const INSUFFICIENT_PRIVILEGE = '42501';

const CLOSE_MS = 300;

const CANCELED = '57014';

/** A lock that keeps writes from one of Operant's tables, or a request for one, behind which all others queue. */
const TABLE_LOCK = `
  SELECT pid::text, mode, nspname || '.' || relname AS name
  FROM pg_locks JOIN pg_class ON pg_class.oid = relation JOIN pg_namespace ON pg_namespace.oid = relnamespace
  WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND nspname = $1
    AND mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')
  ORDER BY granted DESC, relkind = 'r' DESC LIMIT 1`;

/** A PostgreSQL server: how to connect to it, and how to speak of its errors without its password. */
export class PostgresServer {
  readonly label: string;
  readonly #sockets = new Set<Socket>();

  /** The lock behind the latest query that took too long. Calls that waited for a connection meanwhile have the same cause. */
  #lock: { readonly text: string; readonly seenAt: number } | undefined;

  constructor(
    private readonly url: string,
    private readonly schema: string,
  ) {
    this.label = describePostgres(url);
  }

  /** No session state and no named statements, so that a transaction pooler can stand in between. */
  get config(): pg.PoolConfig & ClientConfig {
    return {
      Client: CancelingClient,
      onCanceled: async (query) => {
        const [lock] = (await query(TABLE_LOCK, [this.schema])).rows;
        const text = lock && `a lock on ${lock.name} (${lock.mode}, of server process ${lock.pid})`;
        this.#lock = text && { text, seenAt: performance.now() };
      },
      connectionString: this.url,
      fallback_application_name: 'operant',
      connectionTimeoutMillis: CALL_TIMEOUT_MS,
      query_timeout: CALL_TIMEOUT_MS,
      keepAlive: true,
      stream: () => {
        const socket = new Socket();
        this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket)));
        return socket;
      },
    };
  }

  createPool(max: number): pg.Pool {
    // The pool repeats the errors of its idle clients.
    return new pg.Pool({ ...this.config, max }).on('error', () => {});
  }

  /** `pg` waits for the server to close each socket, which a frozen one never does, so what is left open is cut. */
  async close(closing: Promise<unknown>): Promise<void> {
    await within(CLOSE_MS, closing);
    for (const socket of this.#sockets) socket.destroy();
  }

  translate(error: unknown): OperantError {
    if (error instanceof OperantError) return error;
    const { code = '', message } = describeThrown(error);
    if (code.startsWith('28') || code === INSUFFICIENT_PRIVILEGE || /SASL|password authentication/.test(message)) {
      return fault(
        'ACCESS_DENIED',
        `${this.label} denied access`,
        error,
        'Check the user, its password and its privileges.',
      );
    }
    const lock = performance.now() - (this.#lock?.seenAt ?? -Infinity) < CALL_TIMEOUT_MS ? this.#lock : undefined;
    if (lock && (code === CANCELED || /timeout|no answer/.test(message))) {
      const summary = `${this.label} kept a call waiting for ${lock.text}`;
      return fault('UNAVAILABLE', summary, error, 'Calls work again once that transaction has ended.');
    }
    if (code === CANCELED)
      return fault(
        'UNAVAILABLE',
        `${this.label} did not finish a call within ${CANCEL_AFTER_MS / 1000} s`,
        error,
        'It is overloaded, or the call was waiting for a lock.',
      );
    if (code === '3D000')
      return fault('INVALID_CONFIG', `Cannot use ${this.label}`, error, 'Create the database, or correct its name.');
    if (/^E[A-Z]+$/.test(code) && /, (open '|read$)/.test(message))
      return fault(
        'INVALID_CONFIG',
        `Cannot read a certificate for ${this.label}`,
        error,
        'Check sslrootcert, sslcert and sslkey in the URL.',
      );
    if (isCertificateError(error) || message.includes('does not support SSL')) {
      return fault(
        'INVALID_CONFIG',
        `Cannot secure the connection to ${this.label}`,
        error,
        isCertificateError(error)
          ? "Name the file of the server's authority in the URL, as sslmode=verify-full&sslrootcert=/path/ca.pem. To encrypt without checking who answers, use sslmode=no-verify."
          : 'Turn TLS on in the server, or take sslmode out of the URL.',
      );
    }
    return fault(
      'UNAVAILABLE',
      error instanceof pg.DatabaseError ? `${this.label} refused a call` : `Cannot reach ${this.label}`,
      error,
    );
  }
}

/** Runs `work` on one connection of the pool. After an error the connection is dropped, which rolls back. */
export async function withClient<T>(pool: pg.Pool, work: (client: pg.PoolClient) => Promise<T>): Promise<T> {
  const client = await pool.connect();
  try {
    const result = await work(client);
    client.release();
    return result;
  } catch (error) {
    client.release(true);
    throw error;
  }
}

/** Whether no connection could be made, in one of the ways that a restart causes. 57P03 is "cannot connect now". */
export function isRestarting(error: unknown): boolean {
  return ['ECONNREFUSED', 'ENOENT', '57P03'].includes(describeThrown(error).code ?? '');
}
