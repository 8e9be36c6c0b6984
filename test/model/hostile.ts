/** Makes a real store and a real transport unreliable, from the outside. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Relay } from '@operant/servers';
import { Queue, Worker } from 'bullmq';

/** Takes a share of the jobs from the workers, and drops, repeats or delays each. */
export function tamperWithJobs({ transport, namespace }, chance) {
  const options = { connection: { url: transport }, prefix: `operant:{${namespace}}:bull` };
  const queue = new Queue('default', options);
  const done = { dropped: 0, repeated: 0, reordered: 0 };
  let copies = 0;
  const tamper = async ({ name, data, opts }) => {
    const fate = Object.keys(done)[copies++ % 3];
    done[fate]++;
    const again = () =>
      queue.add(name, data, { priority: opts.priority, removeOnComplete: true, delay: Math.floor(chance() * 80) });
    await Promise.all({ dropped: [], repeated: [again, again, again], reordered: [again] }[fate].map((send) => send()));
    await sleep(25);
  };
  const worker = new Worker('default', tamper, { ...options, skipStalledCheck: true });
  return { done, stop: () => worker.close(true).then(() => queue.close()) };
}

/** The store's address, through a relay that now and then cuts a connection after the server has got the request. */
export async function loseReplies(store, chance) {
  const done = { lost: 0 };
  if (store.startsWith('sqlite:')) return { store, done: {}, begin() {}, stop() {} };
  const relay = await Relay.to(store);
  const begin = () => {
    let lastAt = 0;
    relay.loseReplyTo = () => {
      if (Date.now() - lastAt < 150 || chance() > 0.05) return false;
      lastAt = Date.now();
      return ++done.lost > 0;
    };
  };
  return { store: relay.url, done, begin, stop: () => relay.close() };
}
