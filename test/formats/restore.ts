/** Loads the fixtures of a released format into a store of the test's own. `write.mjs` says how they were made. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { startRedis } from '@operant/servers';
import pg from 'pg';
import { inject } from 'vitest';
import { folder, freshNamespace, owned } from '../support/backends.ts';
import { pgPool, redisClient } from '../support/clients.ts';

export const fixture = (name, format = 1) =>
  gunzipSync(readFileSync(join(import.meta.dirname, `${format}`, `${name}.gz`)));

/** Each resolves to the store's address. */
export const RESTORE = {
  async redis(format = 1) {
    const { url } = await owned(startRedis());
    const redis = redisClient(url);
    await Promise.all(JSON.parse(fixture('redis.json', format)).map((command) => redis.call(...command)));
    return url;
  },
  async postgres(format = 1) {
    const name = freshNamespace();
    await pgPool(inject('postgres')).query(`CREATE DATABASE ${name}`);
    const { href } = Object.assign(new URL(inject('postgres')), { pathname: name });
    const client = new pg.Client(href);
    await client.connect();
    await client.query(String(fixture('postgres.sql', format))).finally(() => client.end());
    return href;
  },
  async sqlite(format = 1) {
    const path = join(folder(), 'operant.db');
    writeFileSync(path, fixture('sqlite.db', format));
    return `sqlite:${path}`;
  },
};
