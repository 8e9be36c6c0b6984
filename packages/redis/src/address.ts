import { OperantError } from '@operant/core';
import type { ClusterOptions, RedisOptions } from 'ioredis';

export interface RedisClusterOptions extends RedisOptions {
  /** Seed nodes, as `'host:port'` or `{ host, port }`. The other options apply to every node. */
  cluster: readonly (string | { host: string; port: number })[];
  /** Remembers the nodes that were discovered, so that a restart succeeds when every seed is gone. */
  nodesFile?: string;
  clusterOptions?: Omit<ClusterOptions, 'redisOptions'>;
}

/** One server, a Sentinel set (`sentinels` and `name`), or a Cluster. */
export type RedisAddress = RedisOptions | RedisClusterOptions;

/** `subject` names the setting. No error repeats the URL, which may hold a password. */
export function parseRedisUrl(subject: string, url: URL): RedisOptions {
  const refuse = (problem: string): OperantError =>
    new OperantError('INVALID_CONFIG', `The Redis URL in ${subject} ${problem}`);
  const { family, db, username, password, ...unknown } = Object.fromEntries(url.searchParams);
  checkRedisAddress(subject, unknown);
  if (Object.keys(unknown).length > 0) {
    throw refuse(
      'has a query parameter other than db, family, username and password. Pass ioredis options in its place.',
    );
  }
  const database = url.pathname.replace(/^\/|\/$/g, '') || db || '0';
  if (!/^\d+$/.test(database))
    throw refuse('has a path that is not a database number. Percent-encode any / in the password.');
  const decode = (text: string): string | undefined => {
    try {
      return decodeURIComponent(text) || undefined;
    } catch {
      throw refuse('has a stray % in its user or password. Write it as %25.');
    }
  };
  const host = url.hostname.replace(/^\[|\]$/g, '') || '127.0.0.1';
  return {
    host,
    port: Number(url.port || 6379),
    db: Number(database),
    username: decode(url.username) ?? username,
    password: decode(url.password) ?? password,
    ...(family ? { family: Number(family) } : {}),
    // Hosted servers route by the name in the handshake, which may not be an IP address.
    ...(url.protocol === 'rediss:' ? { tls: /^[\d.]+$|:/.test(host) ? {} : { servername: host } } : {}),
  };
}

export function checkRedisAddress(subject: string, address: RedisAddress): RedisAddress {
  const refuse = (problem: string): OperantError => new OperantError('INVALID_CONFIG', `${subject} ${problem}`);
  if ('duplicate' in address)
    throw refuse('is a client, but Operant opens its own connections. Pass its URL or options.');
  if (address.keyPrefix)
    throw refuse('has a keyPrefix, which breaks BullMQ. Use the namespace option of createOperant().');
  if ('url' in address || 'connectionString' in address)
    throw refuse('has a URL inside an object. Pass the URL itself.');
  if (address.sentinels && !address.name) throw refuse("has sentinels but no name. Add the master's name.");
  if ('cluster' in address && !(Array.isArray(address.cluster) && address.cluster.length > 0)) {
    throw refuse("has no seed nodes in cluster. Give at least one: ['10.0.0.1:6379'].");
  }
  return address;
}

/** For messages. It holds no credentials. */
export function describeRedis(address: RedisAddress): string {
  if ('cluster' in address) return 'the Redis Cluster';
  if (address.sentinels) return `the Redis master ${address.name} (through Sentinel)`;
  return `Redis at ${address.path ?? `${address.host ?? 'localhost'}:${address.port ?? 6379}`}`;
}

/** The hash tag puts all of a namespace on one Cluster node, which its scripts need. */
export function prefixOf(namespace: string): string {
  return `operant:{${namespace}}:`;
}
