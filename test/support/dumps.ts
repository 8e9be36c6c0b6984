import Database from 'better-sqlite3';
import { pgPool, redisClient } from './clients.ts';

/** All that a namespace holds, its transport included, as one text. It is read without Operant. */
export async function dumpOf({ store, namespace }) {
  if (store.startsWith('sqlite:')) {
    const file = new Database(store.slice('sqlite:'.length), { readonly: true });
    const tables = file.prepare("SELECT name FROM sqlite_master WHERE type = 'table'").pluck().all();
    const dump = JSON.stringify(tables.map((name) => [name, file.prepare(`SELECT * FROM "${name}"`).all()]));
    file.close();
    return dump;
  }
  if (store.startsWith('postgres')) {
    const pool = pgPool(store);
    const { rows } = await pool.query(
      "SELECT format('%I.%I', schemaname, tablename) AS name FROM pg_tables WHERE strpos(schemaname || tablename, $1) > 0",
      [namespace],
    );
    const read = async ({ name }) => [name, (await pool.query(`SELECT * FROM ${name}`)).rows];
    return JSON.stringify(await Promise.all(rows.map(read)));
  }
  const redis = redisClient(store);
  const readers = {
    string: (key) => redis.get(key),
    hash: (key) => redis.hgetall(key),
    set: (key) => redis.smembers(key),
    zset: (key) => redis.zrange(key, '0', '-1'),
    list: (key) => redis.lrange(key, 0, -1),
    stream: (key) => redis.xrange(key, '-', '+'),
    none: () => null,
  };
  const read = async (key) => [key, await readers[await redis.type(key)](key)];
  return JSON.stringify(await Promise.all((await redis.keys(`*${namespace}*`)).map(read)));
}
