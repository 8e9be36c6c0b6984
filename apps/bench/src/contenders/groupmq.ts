import { Queue, Worker } from 'groupmq';
import { Redis } from 'ioredis';
import { CALL_SIZE, GROUPS, type Open, type Payload, until } from '../trial.ts';

/** It runs each group in order, one job at a time, and has no other limit. Calls that are made together are stored in batches. It keeps no history. */
export const open: Open = async ({ store, concurrency, tenants = GROUPS, callSize = CALL_SIZE }, work) => {
  const queue = new Queue<Payload>({
    redis: new Redis(store, { maxRetriesPerRequest: null }),
    namespace: 'bench',
    autoBatch: { size: callSize, maxWaitMs: 1 },
  });
  const worker = new Worker<Payload>({ queue, concurrency, handler: async (job) => work(job.data) });
  void worker.run();
  return {
    add: (payloads) => Promise.all(payloads.map((data) => queue.add({ groupId: `${data.n % tenants}`, data }))),
    settled: () => until(async () => (await queue.getActiveCount()) === 0),
    close: async () => {
      await worker.close();
      await queue.close();
    },
  };
};
