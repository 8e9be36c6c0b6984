/**
 * Wrote the fixtures in the folders `1` and `2`. They stand for what users have stored, so they are never written again by
 * newer code. To repeat it, copy `test/formats` into a built checkout of commit 10663c6 (format 1) or 7ad3bdd (format 2),
 * and run there, with the number of the format:
 *
 *   node --import @oxc-node/core/register test/formats/write.mjs 2
 */

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { scratchFolder, startPostgres, startRedis } from '@operant/servers';
import Sqlite from 'better-sqlite3';
import { execa } from 'execa';
import { Redis } from 'ioredis';
import { locate } from '../../scripts/programs.mjs';

const format = process.argv[2];
const here = (name) => join(import.meta.dirname, format, name);
const save = (name, data) => writeFileSync(here(`${name}.gz`), gzipSync(data));

async function run(script, store, output) {
  const { signal, stderr } = await execa('node', [script, store, here(`${output}.json.gz`)], { reject: false });
  if (signal !== 'SIGKILL') throw new Error(stderr);
}

/** Format 2 has all that format 1 has, and what is new in it in a namespace of its own. */
async function fill(name, store) {
  await run(here('../1/fill.mjs'), store, `${name}.contents`);
  if (format === '2') await run(here('fill.mjs'), store, `${name}.flows`);
}

/** The commands that make each key again. Keys that expire, and BullMQ's events, which nothing reads, are left out. */
async function dumpRedis(redis) {
  const commandOf = {
    string: async (key) => ['SET', key, await redis.get(key)],
    hash: async (key) => ['HSET', key, ...Object.entries(await redis.hgetall(key)).flat()],
    set: async (key) => ['SADD', key, ...(await redis.smembers(key))],
    list: async (key) => ['RPUSH', key, ...(await redis.lrange(key, 0, -1))],
    zset: async (key) => ['ZADD', key, ...(await redis.zrange(key, 0, -1, 'WITHSCORES')).flat().reverse()],
  };
  const commands = [];
  for (const key of (await redis.keys('*')).sort()) {
    const type = await redis.type(key);
    if (type !== 'stream' && (await redis.ttl(key)) === -1) commands.push(await commandOf[type](key));
  }
  return JSON.stringify(commands);
}

const [redis, postgres, path] = [await startRedis(), await startPostgres(), join(scratchFolder(), 'operant.db')];
await Promise.all([fill('redis', redis.url), fill('postgres', postgres.url), fill('sqlite', `sqlite:${path}`)]);
save('redis.json', await dumpRedis(new Redis(redis.url)));
const { stdout } = await execa(locate('pg_dump'), ['--inserts', '--no-owner', postgres.url]);
// The lines that begin with a backslash are for psql.
save('postgres.sql', stdout.replace(/^\\\w+ .*$/gm, ''));
new Sqlite(path).exec('PRAGMA wal_checkpoint(TRUNCATE)').close();
save('sqlite.db', readFileSync(path));
process.exit();
