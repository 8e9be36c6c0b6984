/** Loads the fixtures of format 1 into a store of the test's own. `1/write.mjs` says how they were made. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { startRedis } from '@operant/servers';
import pg from 'pg';
import { inject } from 'vitest';
import { folder, freshNamespace, owned } from '../support/backends.ts';
import { pgPool, redisClient } from '../support/clients.ts';

export const fixture = (name) => gunzipSync(readFileSync(join(import.meta.dirname, '1', `${name}.gz`)));

/** Each resolves to the store's address. */
export const RESTORE = {
  async redis() {
    const { url } = await owned(startRedis());
    const redis = redisClient(url);
    await Promise.all(JSON.parse(fixture('redis.json')).map((command) => redis.call(...command)));
    return url;
  },
  async postgres() {
    const name = freshNamespace();
    await pgPool(inject('postgres')).query(`CREATE DATABASE ${name}`);
    const { href } = Object.assign(new URL(inject('postgres')), { pathname: name });
    const client = new pg.Client(href);
    await client.connect();
    await client.query(String(fixture('postgres.sql'))).finally(() => client.end());
    return href;
  },
  async sqlite() {
    const path = join(folder(), 'operant.db');
    writeFileSync(path, fixture('sqlite.db'));
    return `sqlite:${path}`;
  },
};
