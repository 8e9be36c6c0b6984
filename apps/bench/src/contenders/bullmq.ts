import { Queue, Worker } from 'bullmq';
import { type Open, type Payload, until } from '../trial.ts';

/** Delayed jobs, since scheduling for later is the job being compared. */
export const open: Open = async ({ store, concurrency, undelayed }, work) => {
  const connection = { url: store };
  const queue = new Queue<Payload>('bench', { connection });
  const worker = new Worker<Payload>('bench', async (job) => work(job.data), {
    connection,
    concurrency: concurrency || 1,
    autorun: concurrency > 0,
  });
  await Promise.all([queue.waitUntilReady(), worker.waitUntilReady()]);
  return {
    add: (payloads, dueAt) =>
      queue.addBulk(
        payloads.map((data) => ({
          name: 'bench',
          data,
          opts: { delay: dueAt ? dueAt(data) - Date.now() : Number(!undelayed) },
        })),
      ),
    addOne: (data, delay) => queue.add('bench', data, { delay }),
    settled: () => until(async () => (await queue.getActiveCount()) === 0),
    close: async () => void (await Promise.all([worker.close(), queue.close()])),
  };
};
