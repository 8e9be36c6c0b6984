import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DURABLE, Relay, type Server, scratchFolder, startPostgres, startRedis } from '@operant/servers';
import Sqlite from 'better-sqlite3';
import { Redis } from 'ioredis';
import pg from 'pg';

/** A store and a transport, and the ways to hurt them. */
export interface Backend {
  readonly store: string;
  readonly transport: string;
  readonly servers: Server[];
  readonly relays: Relay[];
  /** Deletes every job, and nothing of the store. */
  flushTransport(): Promise<void>;
  remove(): Promise<void>;
}

async function flushRedis({ url }: Server): Promise<void> {
  const redis = new Redis(url);
  await redis.eval("for _, key in ipairs(redis.call('KEYS', '*:bull:*')) do redis.call('DEL', key) end", 0);
  redis.disconnect();
}

async function flushPostgres({ url }: Server): Promise<void> {
  const client = new pg.Client(url);
  await client.connect();
  await client.query('DELETE FROM operant_bullmq.job').finally(() => client.end());
}

/** SQLite's own wait would block this process, which may have to thaw the one that holds the lock. */
async function flushSqlite(path: string): Promise<void> {
  const file = new Sqlite(path, { timeout: 0 });
  for (;;) {
    try {
      return void file.exec('DELETE FROM operant_jobs').close();
    } catch (error) {
      if (!(error instanceof Sqlite.SqliteError && error.code.startsWith('SQLITE_BUSY'))) throw error;
      await sleep(5);
    }
  }
}

async function onServers(store: Server, transport: Server, flush: (server: Server) => Promise<void>): Promise<Backend> {
  const servers = [...new Set([store, transport])];
  const relays = await Promise.all(servers.map((server) => Relay.to(server.url)));
  return {
    store: (relays[0] as Relay).url,
    transport: (relays.at(-1) as Relay).url,
    servers,
    relays,
    flushTransport: () => flush(transport),
    remove: async () => {
      for (const relay of relays) relay.close();
      await Promise.all(servers.map((server) => server.remove()));
    },
  };
}

export const BACKENDS: Record<string, () => Promise<Backend>> = {
  redis: async () => {
    const redis = await startRedis(DURABLE);
    return onServers(redis, redis, flushRedis);
  },
  // This Redis saves nothing, so each of its restarts loses every job.
  'postgres+redis': async () => onServers(await startPostgres(), await startRedis(), flushRedis),
  postgres: async () => {
    const postgres = await startPostgres();
    return onServers(postgres, postgres, flushPostgres);
  },
  sqlite: async () => {
    const folder = scratchFolder();
    const path = join(folder, 'chaos.db');
    return {
      store: `sqlite:${path}`,
      transport: `sqlite:${path}`,
      servers: [],
      relays: [],
      flushTransport: () => flushSqlite(path),
      remove: async () => rmSync(folder, { recursive: true }),
    };
  },
};
