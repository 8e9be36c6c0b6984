/** Single calls at a steady rate. The trial's own process runs the items, and the producer is a further process. */
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Costs, costsSoFar } from './costs.ts';
import { median } from './rig.ts';
import { type Bench, batches, type Contender, type Trial, wallTime } from './trial.ts';

const CALLS_A_SECOND = 200;

/** Gives the costs of each item, over all processes, and the median milliseconds to its start. The first quarter warms the processes up. */
export async function everyday({ trial, contender, ran, startedAt }: Bench): Promise<Costs & { start: number }> {
  const start = async (role: Trial['role']): Promise<ChildProcess> => {
    const child = fork(process.argv[1] as string, [JSON.stringify({ ...trial, role, concurrency: 0 })]);
    await once(child, 'message');
    return child;
  };
  const operators = trial.isApart ? [await start('operator')] : [];
  const producer = await start('producer');
  const children = [producer, ...operators];
  const pids = [process, ...children].map(({ pid }) => pid as number);
  const produced = once(producer, 'message');
  const warm = trial.count / 4;
  await ran(warm);
  const first = await costsSoFar(trial.store, pids);
  await ran(trial.count);
  await contender.settled();
  const last = await costsSoFar(trial.store, pids);
  const [calledAt] = (await produced) as [number[]];
  for (const child of children) child.kill('SIGKILL');
  const each = (cost: keyof Costs): number => (last[cost] - first[cost]) / (trial.count - warm);
  const waits = calledAt.map((time, n) => (startedAt[n] as number) - time).slice(warm);
  return { node: each('node'), server: each('server'), wal: each('wal'), start: median(waits) };
}

/** What a further process does. It says when it is ready, and the producer then sends the times of its calls. It ends with the trial's own. */
export async function assist(trial: Trial, contender: Contender): Promise<void> {
  process.send?.('ready');
  if (trial.role === 'producer') process.send?.(await produce(trial, contender));
  await once(process, 'disconnect');
  process.exit();
}

async function produce(trial: Trial, contender: Contender): Promise<number[]> {
  const calledAt: number[] = [];
  const began = performance.now();
  for (const payload of [...batches(trial)].flat()) {
    const early = began + (payload.n * 1000) / CALLS_A_SECOND - performance.now();
    if (early > 0) await sleep(early);
    calledAt.push(wallTime());
    void contender.addOne?.(payload, 0);
  }
  return calledAt;
}
