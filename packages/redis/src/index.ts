export { prefixOf, type RedisAddress } from './address.ts';
export { Connection, script } from './connection.ts';
export { diagnoseRedis } from './server.ts';
export { RedisStore } from './store.ts';
