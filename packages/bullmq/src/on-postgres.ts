import { type Transport, withDeadline } from '@operant/core';
import { diagnosePostgres, identifierOf, PostgresServer, withClient } from '@operant/sql/postgres';
import {
  assertSchemaCompatibility,
  createPostgresBackend,
  type PostgresPoolConfig,
  Queue,
  runMigrations,
  Worker,
} from 'bullmq';
import { type Backend, type BullQueue, type BullWorker, STREAMS } from './backend.ts';
import { BullTransport } from './transport.ts';

export async function openBullOnPostgres(url: string, namespace: string, lease: number): Promise<Transport> {
  const schema = `${identifierOf(namespace)}_bullmq`;
  const server = new PostgresServer(url, schema);
  const pool = server.createPool(1);
  const guard = <T>(call: Promise<T>): Promise<T> =>
    call.catch((error: unknown) => {
      throw server.translate(error);
    });
  // BullMQ makes a pool for each queue and each worker, so they are kept small.
  const connection = (max: number): PostgresPoolConfig => ({ ...server.config, schema, max }) as PostgresPoolConfig;
  const backend: Backend = {
    queue: (name) =>
      new Queue(name, { connection: connection(1), streams: STREAMS }, createPostgresBackend) as BullQueue,
    worker: async (name, timing) => {
      const worker = new Worker(name, null, { ...timing, connection: connection(2) }, createPostgresBackend);
      return Object.assign(worker, {
        awaitJob: (seconds: number) => worker.getBackend().waitForJob(seconds),
      }) as BullWorker;
    },
    holds: async (queue, ids) => {
      const { rows } = await guard(
        pool.query<{ id: string }>(`SELECT id FROM ${schema}.job WHERE queue = $1 AND id = ANY($2)`, [queue, ids]),
      );
      const held = new Set(rows.map((row) => row.id));
      return ids.map((id) => held.has(id));
    },
    call: (send) => guard(withDeadline(send())),
    diagnose: () => guard(diagnosePostgres(pool, server.label, 'transport')),
    close: () => server.close(pool.end()),
  };
  try {
    // Migrating takes the right to create, which an app's user need not have once that is done.
    await guard(
      withClient(pool, (client) =>
        assertSchemaCompatibility(client, schema).catch(() => runMigrations(client, schema)),
      ),
    );
  } catch (error) {
    await backend.close();
    throw error;
  }
  return new BullTransport(backend, lease);
}
