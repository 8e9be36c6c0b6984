import { Redis } from 'ioredis';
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
