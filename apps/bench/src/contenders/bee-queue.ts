import Queue from 'bee-queue';
import { type Open, type Payload, until } from '../trial.ts';

/** At its fastest: no events, no history and no delay. */
export const open: Open = async ({ store, concurrency }, work) => {
  const settings = {
    redis: { url: store },
    getEvents: false,
    sendEvents: false,
    storeJobs: false,
    removeOnSuccess: true,
  };
  const queue = new Queue<Payload>('bench', settings);
  await queue.ready();
  queue.process(concurrency, async (job: Queue.Job<Payload>) => work(job.data));
  return {
    add: (payloads) => queue.saveAll(payloads.map((payload) => queue.createJob(payload))),
    settled: () => until(async () => (await queue.checkHealth()).active === 0),
    close: () => queue.close(),
  };
};
