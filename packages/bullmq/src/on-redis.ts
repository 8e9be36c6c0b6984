import { Lazy, type Logger, type Transport } from '@operant/core';
import { Connection, diagnoseRedis, prefixOf, type RedisAddress, script } from '@operant/redis';
import { type ConnectionOptions, Queue, Worker } from 'bullmq';
import { type Backend, type JobData, STREAMS } from './backend.ts';
import { BullTransport } from './transport.ts';

/**
 * KEYS[1] is the queue's prefix, ARGV the job ids. A job's hash alone is not enough: a Redis that evicts
 * can keep it and drop the set from which it would be delivered. Every job has a priority, so the lists are short.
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
  const sending = await Connection.open(address, logger);
  // BullMQ demands this setting of a worker's client. It makes its blocking connections as copies of it.
  const taking = new Lazy(() => Connection.open(address, logger, { maxRetriesPerRequest: null }));
  const prefix = `${prefixOf(namespace)}bull`;
  // The version check needs INFO, which an ACL user may lack.
  const common = { prefix, skipVersionCheck: true };
  const backend: Backend = {
    queue: (name) =>
      new Queue<JobData>(name, {
        ...common,
        connection: sending.client as ConnectionOptions,
        skipWaitingForReady: true,
        streams: STREAMS,
      }),
    worker: async (name, timing) => {
      const connection = (await taking.get()).client as ConnectionOptions;
      return new Worker<JobData>(name, null, { ...common, ...timing, connection });
    },
    holds: async (queue, ids) => (await sending.run<number[]>(HOLDS, `${prefix}:${queue}:`, ids)).map(Boolean),
    translate: (error) => sending.translate(error),
    diagnose: () => diagnoseRedis(sending, prefix, 'transport'),
    close: async () => {
      sending.close();
      await taking.reset(async (connection) => connection.close());
    },
  };
  return new BullTransport(backend, lease);
}
