import { Redis } from 'ioredis';
import { everyday } from './everyday.ts';
import { quantile } from './rig.ts';
import { type Bench, batches, type Contender, type Trial } from './trial.ts';

const DAY = 86_400_000;

/** Each resolves to its figure, or to several by name. */
export const MEASURES = {
  /** Items a second, from the first schedule to the last stored completion. */
  throughput: (bench: Bench): Promise<number> =>
    rate(bench, async () => {
      for (const payloads of batches(bench.trial)) await bench.contender.add(payloads);
      await bench.ran(bench.trial.count);
      await bench.contender.settled();
    }),

  bulk: (bench: Bench): Promise<number> => rate(bench, () => addForLater(bench.contender, bench.trial)),

  parallel: (bench: Bench): Promise<number> =>
    rate(bench, async () => {
      for (const payloads of batches(bench.trial))
        await Promise.all(payloads.map((payload) => bench.contender.addOne?.(payload, DAY)));
    }),

  serial: (bench: Bench): Promise<number> =>
    rate(bench, async () => {
      for (const payloads of batches(bench.trial))
        for (const payload of payloads) await bench.contender.addOne?.(payload, DAY);
    }),

  everyday,

  /** The 99th percentile of milliseconds past the due time, with one due each millisecond and a million due later. The first tenth warms the process up. */
  async lateness({ trial, contender, ran, startedAt }: Bench): Promise<number> {
    await addForLater(contender, { ...trial, count: 1_000_000 });
    const first = Date.now() + 2000;
    for (const payloads of batches(trial)) await contender.add(payloads, ({ n }) => first + n);
    await ran(trial.count);
    await contender.settled();
    const late = [...startedAt].map((time, n) => time - (first + n));
    if (Math.min(...late) < 0) throw new Error(`${trial.system} ran an item early.`);
    return quantile(late.slice(trial.count / 10), 0.99);
  },

  /** Bytes of Redis's memory for each item that is due later. */
  async bytes({ trial, contender }: Bench): Promise<number> {
    const redis = new Redis(trial.store);
    const used = async (): Promise<number> => Number(/used_memory:(\d+)/.exec(await redis.info('memory'))?.[1]);
    const before = await used();
    await addForLater(contender, trial);
    return ((await used()) - before) / trial.count;
  },
};

async function rate({ trial }: Bench, work: () => Promise<void>): Promise<number> {
  const began = performance.now();
  await work();
  return trial.count / ((performance.now() - began) / 1000);
}

async function addForLater(contender: Contender, trial: Trial): Promise<void> {
  const later = Date.now() + DAY;
  for (const payloads of batches(trial)) await contender.add(payloads, ({ n }) => later + n);
}
