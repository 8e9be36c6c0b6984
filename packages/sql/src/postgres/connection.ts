import { Socket } from 'node:net';
import { CALL_TIMEOUT_MS, describeThrown, fault, isCertificateError, OperantError, within } from '@operant/core';
import pg from 'pg';
import { describePostgres } from './address.ts';

const CLOSE_MS = 300;

/**
 * A connection that breaks emits an error, which must not end the process: its next query reports it. A pool listens
 * only to idle clients, and BullMQ does not listen to the one on which it checks its schema.
 */
class SurvivingClient extends pg.Client {
  constructor(config?: pg.ClientConfig) {
    super(config);
    this.on('error', () => {});
  }
}

/** A PostgreSQL server: how to connect to it, and how to speak of its errors without its password. */
export class PostgresServer {
  readonly label: string;
  readonly #sockets = new Set<Socket>();

  constructor(private readonly url: string) {
    this.label = describePostgres(url);
  }

  /** No session state and no named statements, so that a transaction pooler can stand in between. */
  get config(): pg.PoolConfig {
    return {
      Client: SurvivingClient,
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

  /** `pg` waits for a goodbye that a frozen server never sends, so what is left open is cut. */
  async close(closing: Promise<unknown>): Promise<void> {
    await within(CLOSE_MS, closing);
    for (const socket of this.#sockets) socket.destroy();
  }

  translate(error: unknown): OperantError {
    if (error instanceof OperantError) return error;
    const { code = '', message } = describeThrown(error);
    if (code.startsWith('28') || code === '42501' || /SASL|password authentication/.test(message)) {
      return fault(
        'ACCESS_DENIED',
        `${this.label} denied access`,
        error,
        'Check the user, its password and its privileges.',
      );
    }
    if (code === '3D000')
      return fault('INVALID_CONFIG', `Cannot use ${this.label}`, error, 'Create the database, or correct its name.');
    if (isCertificateError(error) || message.includes('does not support SSL')) {
      return fault(
        'INVALID_CONFIG',
        `Cannot secure the connection to ${this.label}`,
        error,
        'Check sslmode and sslrootcert in the URL.',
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
