import { Redis } from 'ioredis';
import { createClient } from 'operant/client';
import { postgres } from 'operant/client/postgres';
import { redis as redisDriver } from 'operant/client/redis';
import { sqlite } from 'operant/client/sqlite';
import pg from 'pg';
import { onTestFinished } from 'vitest';

export function redisClient(address) {
  const redis = new Redis(address).on('error', () => {});
  onTestFinished(() => redis.disconnect());
  return redis;
}

export function pgPool(connectionString) {
  const pool = new pg.Pool({ connectionString }).on('error', () => {});
  onTestFinished(() => pool.end());
  return pool;
}

/** A client of Operant's, which only schedules. */
export function clientOn({ store, namespace, acceptDataLoss }) {
  const driver = { redis: redisDriver, postgres, postgresql: postgres, sqlite }[store.split(':')[0]];
  const client = createClient({ store: driver(store), namespace, acceptDataLoss });
  onTestFinished(() => client.close());
  return client;
}
