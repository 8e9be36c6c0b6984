import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { type Costs, costsSoFar } from './costs.ts';
import { median, quantile } from './rig.ts';
import type { Contender, Payload, Trial } from './trial.ts';

const AT_ONCE = 1000;
const DAY = 86_400_000;

/** What a measure works with. */
export interface Bench {
  readonly trial: Trial;
  readonly contender: Contender;
  /** Resolves when that many items have run in all. */
  ran(count: number): Promise<void>;
  /** When each item began to run, by `wallTime`. */
  readonly startedAt: Float64Array;
}

export const wallTime = (): number => performance.timeOrigin + performance.now();

const EVERYDAY_RATE = 200;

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

  /** Single calls at a steady rate. Gives the costs of each item, and the median milliseconds to its start. The first quarter warms the process up. */
  async everyday({ trial, contender, ran, startedAt }: Bench): Promise<Costs & { start: number }> {
    const warm = trial.count / 4;
    const calledAt: number[] = [];
    let before: Promise<Costs> | undefined;
    const began = performance.now();
    for (const payload of [...batches(trial)].flat()) {
      if (payload.n === warm) before = costsSoFar(trial.store);
      const early = began + (payload.n * 1000) / EVERYDAY_RATE - performance.now();
      if (early > 0) await sleep(early);
      calledAt.push(wallTime());
      void contender.addOne?.(payload, 0);
    }
    await ran(trial.count);
    await contender.settled();
    const [first, last] = [await before, await costsSoFar(trial.store)];
    const each = (cost: keyof Costs): number => (last[cost] - (first?.[cost] ?? 0)) / (trial.count - warm);
    const waits = calledAt.map((time, n) => (startedAt[n] as number) - time).slice(warm);
    return { node: each('node'), server: each('server'), wal: each('wal'), start: median(waits) };
  },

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

function* batches({ count, payloadBytes }: Trial): Generator<Payload[]> {
  const text = payloadBytes ? randomBytes(payloadBytes / 2).toString('hex') : 'someone@example.com';
  for (let start = 0; start < count; start += AT_ONCE) {
    yield Array.from({ length: Math.min(AT_ONCE, count - start) }, (_, index) => ({ n: start + index, text }));
  }
}
