export { prefixOf, type RedisAddress } from './address.ts';
export { Connection, type Script, script } from './connection.ts';
export { openRedisStore } from './open.ts';
export type { IfVolatile } from './server.ts';
export { diagnoseRedis } from './server.ts';
