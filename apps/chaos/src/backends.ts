import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DURABLE, RedisCluster, Relay, type Server, scratchFolder, startPostgres, startRedis } from '@operant/servers';
import Sqlite from 'better-sqlite3';
import { Redis } from 'ioredis';
import pg from 'pg';

type Address = string | { cluster: string[] };

export interface Fault {
  readonly name: string;
  /** Whether it may make a worker's runs happen again. */
  readonly interruptsRuns?: boolean;
  /** Resolves when the next fault may begin. What it passes to `later` is awaited at the end. */
  inflict(later: (ending: Promise<unknown>) => void): Promise<unknown>;
}

/** A store and a transport, and the ways to hurt them. */
export interface Backend {
  readonly store: Address;
  readonly transport: Address;
  readonly servers: Server[];
  readonly relays: Relay[];
  /** Faults that only this kind of back end has. */
  readonly faults?: (chance: () => number) => Fault[];
  /** Deletes every job, and nothing of the store. */
  flushTransport(): Promise<void>;
  remove(): Promise<void>;
}

const HASH_TAG = '{default}';
const LONGEST_LOCK_MS = 9000;
const LONGEST_MOVE_MS = 3000;

async function flushRedis({ url }: Server): Promise<void> {
  const redis = new Redis(url);
  await redis.eval("for _, key in ipairs(redis.call('KEYS', '*:bull:*')) do redis.call('DEL', key) end", 0);
  redis.disconnect();
}

async function flushPostgres({ url }: Server): Promise<void> {
  const client = new pg.Client(url);
  await client.connect();
  await client.query('DELETE FROM operant.jobs').finally(() => client.end());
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

/** Some last long enough for the queries that wait to be canceled. */
function tableLock({ url }: Server, chance: () => number): Fault {
  const inflict = async (): Promise<void> => {
    const client = new pg.Client(url);
    await client.connect();
    const table = chance() < 0.5 ? 'operation_rows' : 'entry_rows';
    await client.query(`BEGIN; LOCK TABLE operant.${table} IN ${chance() < 0.5 ? 'ACCESS ' : ''}EXCLUSIVE MODE`);
    await sleep(chance() ** 2 * LONGEST_LOCK_MS);
    await client.end();
  };
  return { name: 'table lock', inflict };
}

/** It pauses with some of the namespace's keys on each node. */
function slotMove(cluster: RedisCluster, chance: () => number): Fault {
  const inflict = async (): Promise<void> => {
    const move = await cluster.beginMove(HASH_TAG);
    await move.moveKeys(1 + Math.floor(chance() * 10));
    await sleep(chance() * LONGEST_MOVE_MS);
    await move.finish();
  };
  return { name: 'slot move', inflict };
}

async function onServers(store: Server, transport: Server, flush: (server: Server) => Promise<void>): Promise<Backend> {
  const servers = [...new Set([store, transport])];
  const relays = await Promise.all(servers.map((server) => Relay.to(server.url)));
  return {
    store: (relays[0] as Relay).url,
    transport: (relays.at(-1) as Relay).url,
    servers,
    relays,
    faults: (chance) => (store.url.startsWith('postgres') ? [tableLock(store, chance)] : []),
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
  'redis-cluster': async () => {
    const cluster = await RedisCluster.start();
    return {
      store: { cluster: cluster.seeds },
      transport: { cluster: cluster.seeds },
      servers: [],
      relays: [],
      faults: (chance) => [slotMove(cluster, chance)],
      flushTransport: async () => flushRedis(await cluster.ownerOf(HASH_TAG)),
      remove: () => cluster.remove(),
    };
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
