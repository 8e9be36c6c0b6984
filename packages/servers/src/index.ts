export { RedisCluster } from './cluster.ts';
export { PASSWORD, startPgBouncer, startPostgres } from './postgres.ts';
export { DURABLE, startRedis } from './redis.ts';
export { Relay } from './relay.ts';
export { freePort, Server, scratchFolder } from './server.ts';
