/** The scenarios in which the Operator and the workers are `operant` processes of their own. */
import { execFile, type PromiseWithChild, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { type App, createOperant } from 'operant';
import { Wait } from './operant.config.ts';
import { median, whole, withBackend } from './rig.ts';

const CLI = fileURLToPath(new URL('dist/cli.js', import.meta.resolve('operant/package.json')));
const CONFIG = fileURLToPath(new URL('operant.config.ts', import.meta.url));

export function runCli(store: string, args: readonly string[]): PromiseWithChild<unknown> {
  return promisify(execFile)(process.execPath, [CLI, ...args, '--config', CONFIG], {
    env: { ...process.env, OPERANT_STORE: store },
  });
}

/** 0 for a process that has ended. */
export function residentMegabytes(pid: number | undefined): number {
  return Number(spawnSync('ps', ['-o', 'rss=', '-p', `${pid}`]).stdout) / 1024;
}

/** Starts a command, and resolves to its process id once it is at work. */
type Start = (...args: string[]) => Promise<number>;

function withProcesses<T>(work: (app: App, start: Start) => Promise<T>): Promise<T> {
  return withBackend('redis', async ({ store }) => {
    const stopper = new AbortController();
    const app = createOperant({ acceptDataLoss: true, store, transport: store, operations: [Wait] });
    const start: Start = async (...args) => {
      const env = { ...process.env, OPERANT_STORE: store, OPERANT_TRANSPORT: store };
      const options = { env, signal: stopper.signal, killSignal: 'SIGKILL' } as const;
      const child = spawn(process.execPath, [CLI, ...args, '--config', CONFIG], options).on('error', () => {});
      await once(child.stdout, 'data');
      return child.pid as number;
    };
    try {
      return await work(app, start);
    } finally {
      stopper.abort();
      await app.close();
    }
  });
}

/** Packing must never idle a slot, however unevenly the operations of a class take their time. */
export async function unevenWork(runs: number): Promise<void> {
  const [count, slow, slowMs, slots] = [20_000, 1000, 500, 100];
  const seconds: number[] = [];
  while (seconds.length < runs) {
    const chosen = new Set<number>();
    while (chosen.size < slow) chosen.add(Math.floor(Math.random() * count));
    const items = Array.from({ length: count }, (_, n) => ({ payload: { waitMs: chosen.has(n) ? slowMs : 0 } }));
    await withProcesses(async (app, start) => {
      await Promise.all([start('operator'), ...[1, 2].map(() => start('worker', '--concurrency', `${slots / 2}`))]);
      await app.counts();
      const began = performance.now();
      await app.scheduleMany(Wait, items);
      while ((await app.counts()).finished < count) await sleep(10);
      seconds.push((performance.now() - began) / 1000);
    });
  }
  const least = (slow * slowMs) / slots / 1000;
  console.log(
    `\n${whole(count)} operations, of which ${whole(slow)} at random take ${slowMs} ms, on ${slots} slots in two processes:`,
  );
  console.log(
    `${median(seconds).toFixed(2)} s, which is ${(median(seconds) / least).toFixed(2)}x the least possible. Median of ${runs}.`,
  );
}

export async function backlogMemory(): Promise<void> {
  const [count, atOnce] = [1_000_000, 10_000];
  const peaks = await withProcesses(async (app, start) => {
    const items = Array.from({ length: atOnce }, () => ({ payload: { waitMs: 0 } }));
    for (let stored = 0; stored < count; stored += atOnce) await app.scheduleMany(Wait, items);
    const pids = await Promise.all([start('operator'), start('worker', '--concurrency', '100')]);
    let most = pids.map(() => 0);
    while ((await app.counts()).finished < count) {
      most = pids.map((pid, index) => Math.max(most[index] ?? 0, residentMegabytes(pid)));
      await sleep(200);
    }
    return most.map(whole);
  });
  console.log(
    `\nPeak resident memory through a backlog of ${whole(count)}: Operator ${peaks[0]} MB, worker ${peaks[1]} MB.`,
  );
}
