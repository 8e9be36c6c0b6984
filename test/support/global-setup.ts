import { startPostgres, startRedis } from '@operant/servers';

/** Tests that leave the servers alone share these, each in a namespace of its own. */
export default async function ({ provide }) {
  const [redis, postgres] = await Promise.all([startRedis(), startPostgres(['fsync=off'])]);
  provide('redis', redis.url);
  provide('postgres', postgres.url);
  return () => Promise.all([redis.remove(), postgres.remove()]);
}
