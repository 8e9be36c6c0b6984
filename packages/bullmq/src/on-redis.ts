import { type Logger, type Transport, withDeadline } from '@operant/core';
import { Connection, diagnoseRedis, prefixOf, type RedisAddress, script } from '@operant/redis';
import { type ConnectionOptions, createRedisBackend, Queue, Worker } from 'bullmq';
import { type Backend, type JobData, STREAMS } from './backend.ts';
import { BullTransport } from './transport.ts';

/**
 * KEYS[1] is the queue's prefix, ARGV the job ids. A job's hash alone is not enough: a Redis that evicts
 * can keep it and drop the set from which it would be delivered. Every job has a priority, so the lists are short.
 * BullMQ has no public call for this or for the wait below. So its version is pinned, and a test checks the key names.
 */
const HOLDS = script(/* lua */ `
local prefix, listed, held = KEYS[1], {}, {}
for _, list in ipairs({ 'active', 'wait', 'paused' }) do
  for _, id in ipairs(redis.call('LRANGE', prefix .. list, 0, -1)) do
    listed[id] = true
  end
end
for i, id in ipairs(ARGV) do
  local placed = listed[id] or redis.call('ZSCORE', prefix .. 'prioritized', id) or redis.call('ZSCORE', prefix .. 'delayed', id)
  held[i] = placed and redis.call('EXISTS', prefix .. id) or 0
end
return held
`);

export async function openBullOnRedis(
  address: RedisAddress,
  namespace: string,
  lease: number,
  logger: Logger,
): Promise<Transport> {
  const shared = await Connection.open(address, logger);
  const prefix = `${prefixOf(namespace)}bull`;
  // The version check needs INFO, which an ACL user may lack.
  const common = {
    prefix,
    connection: shared.client as ConnectionOptions,
    skipVersionCheck: true,
    skipWaitingForReady: true,
  };
  const backend: Backend = {
    queue: (name) => new Queue<JobData>(name, { ...common, streams: STREAMS }),
    // BullMQ's own blocking connection goes on reconnecting if it is closed during an outage, so the wait
    // for its marker is made on one of ours.
    worker: async (name, timing) => {
      const blocking = await Connection.open(address, logger);
      const worker = new Worker<JobData>(name, null, { ...common, ...timing }, (queue, options) =>
        createRedisBackend(queue, options),
      );
      worker.once('closing', () => blocking.close());
      return Object.assign(worker, {
        awaitJob: (seconds: number) => blocking.client.bzpopmin(worker.toKey('marker'), seconds),
      });
    },
    holds: async (queue, ids) => (await shared.run<number[]>(HOLDS, `${prefix}:${queue}:`, ids)).map(Boolean),
    call: (send) => shared.call(() => withDeadline(send())),
    diagnose: () => diagnoseRedis(shared, prefix, 'transport'),
    close: async () => shared.close(),
  };
  return new BullTransport(backend, lease);
}
