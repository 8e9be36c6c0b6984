import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { OperantError } from '@operant/core';
import { checkRedisAddress, describeRedis, parseRedisUrl, type RedisAddress } from '@operant/redis/address';
import { describePostgres, parsePostgresUrl } from '@operant/sql/postgres/address';

/** `redis://`, `rediss://`, `postgres://`, `sqlite:path`, or ioredis options. */
export type AddressOption = string | URL | RedisAddress;

export type Address =
  | { readonly kind: 'redis'; readonly redis: RedisAddress }
  | { readonly kind: 'postgres'; readonly url: string }
  | { readonly kind: 'sqlite'; readonly path: string };

/** Undefined if it is not given or blank. `subject` names the setting. No error repeats the value, which may hold a password. */
export function parseAddress(subject: string, option: AddressOption | undefined): Address | undefined {
  if (option === undefined || option === null) return undefined;
  if (typeof option === 'object' && !(option instanceof URL) && !Array.isArray(option)) {
    return { kind: 'redis', redis: checkRedisAddress(subject, option) };
  }
  // Some readers of .env files leave the quotes on.
  const text = String(option)
    .trim()
    .replace(/^(["'])(.*)\1$/, '$2');
  if (text === '') return undefined;
  const refuse = (problem: string): OperantError => new OperantError('INVALID_CONFIG', `${subject} ${problem}`);
  if (/^sqlite:/i.test(text)) {
    const path = text.replace(/^sqlite:(\/\/)?/i, '');
    if (/^:?memory:?$/.test(path))
      throw refuse('names a database in memory, which would lose all work. Name a file: sqlite:jobs.db');
    return path === '' ? embeddedAddress() : { kind: 'sqlite', path: resolve(projectRoot(), path) };
  }
  if (!/^(rediss?|postgres(ql)?):\/\//i.test(text))
    throw refuse('must begin with redis://, rediss://, postgres:// or sqlite:');
  const postgres = /^postgres/i.test(text) ? parsePostgresUrl(text) : undefined;
  const url = postgres?.url ?? URL.parse(text);
  if (!url || url.hash || url.pathname.includes('@') || /^\?[^=]*@/.test(url.search))
    throw refuse('is not a valid URL. Check the port, and percent-encode any of / ? # @ in the password.');
  return postgres ? { kind: 'postgres', url: postgres.href } : { kind: 'redis', redis: parseRedisUrl(subject, url) };
}

/** For messages. It holds no credentials. */
export function describeAddress(address: Address): string {
  if (address.kind === 'sqlite') return `the SQLite file ${address.path}`;
  return address.kind === 'redis' ? describeRedis(address.redis) : describePostgres(address.url);
}

export function embeddedAddress(): Address {
  return { kind: 'sqlite', path: join(projectRoot(), '.operant', 'operant.db') };
}

export const CONFIG_FILES = ['ts', 'mts', 'cts', 'js', 'mjs', 'cjs'].map((extension) => `operant.config.${extension}`);

/** The nearest of these files in the working folder or above it. */
export function findUp(names: readonly string[], from: string = process.cwd()): string | undefined {
  const found = names.map((name) => join(from, name)).find((path) => existsSync(path));
  return found ?? (dirname(from) === from ? undefined : findUp(names, dirname(from)));
}

/** Every process of a project must find the same file, from whichever of its folders it starts. */
export function projectRoot(): string {
  const marker = findUp(['package.json']) ?? findUp(CONFIG_FILES);
  return marker ? dirname(marker) : process.cwd();
}
