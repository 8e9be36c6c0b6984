import { Queue, Worker } from 'bullmq';
import { type Open, type Payload, until } from '../trial.ts';

/** Delayed jobs, since scheduling for later is the job being compared. */
export const open: Open = async ({ store, concurrency }, work) => {
  const connection = { url: store };
  const queue = new Queue<Payload>('bench', { connection });
  const worker = new Worker<Payload>('bench', async (job) => work(job.data), { connection, concurrency });
  await Promise.all([queue.waitUntilReady(), worker.waitUntilReady()]);
  return {
    add: (payloads) => queue.addBulk(payloads.map((data) => ({ name: 'bench', data, opts: { delay: 1 } }))),
    settled: () => until(async () => (await queue.getActiveCount()) === 0),
    close: async () => void (await Promise.all([worker.close(), queue.close()])),
  };
};
