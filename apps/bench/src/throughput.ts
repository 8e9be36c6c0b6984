import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { type BackendName, median, whole, withBackend } from './rig.ts';
import type { Trial } from './trial.ts';

const CHILD = fileURLToPath(new URL('throughput-child.ts', import.meta.url));

type Entry = Pick<Trial, 'system' | 'concurrency'> & { readonly backend: BackendName };

const entries = (system: Trial['system'], backend: BackendName, ...concurrencies: number[]): Entry[] =>
  concurrencies.map((concurrency) => ({ system, backend, concurrency }));

/** Each peer appears at the concurrencies around its best. For pg-boss that number is the size of its batches. */
export const ON_REDIS: Entry[] = [
  ...entries('operant', 'redis', 1, 10, 100),
  ...entries('bullmq', 'redis', 1, 10, 100, 500),
  ...entries('bee-queue', 'redis', 100, 500),
];

export const ON_SQL: Entry[] = [
  ...entries('operant', 'postgres', 100),
  ...entries('operant', 'sqlite', 100),
  ...entries('graphile-worker', 'postgres', 24, 100),
  ...entries('pg-boss', 'postgres', 1000, 5000),
];

/** Runs the entries in turn, `runs` times over, and prints each one's median beside BullMQ's. */
export async function throughput(lineup: readonly Entry[], count: number, runs: number): Promise<void> {
  const rates = new Map(lineup.map((entry): [Entry, number[]] => [entry, []]));
  for (let run = 0; run < runs; run++) {
    for (const entry of lineup) rates.get(entry)?.push(await time(entry, count));
  }
  const rateOf = (entry: Entry): number => median(rates.get(entry) ?? []);
  const bullmq = lineup.filter(({ system }) => system === 'bullmq');
  const ratio = (entry: Entry, others: Entry[]): string =>
    others.length === 0 ? '' : `${(rateOf(entry) / Math.max(...others.map(rateOf))).toFixed(2)}x`;

  console.log(
    `\n${whole(count)} empty operations, from the first schedule to the last stored completion. Medians of ${runs}.\n`,
  );
  console.log(
    "| System | Store | Concurrency | Per second | Range | To BullMQ's best | To BullMQ at that concurrency |",
  );
  console.log('| --- | --- | ---: | ---: | ---: | ---: | ---: |');
  for (const [entry, all] of rates) {
    const range = `${whole(Math.min(...all))}–${whole(Math.max(...all))}`;
    const alike = bullmq.filter(({ concurrency }) => concurrency === entry.concurrency);
    const cells = [
      entry.system,
      entry.backend,
      entry.concurrency,
      whole(rateOf(entry)),
      range,
      ratio(entry, bullmq),
      ratio(entry, alike),
    ];
    console.log(`| ${cells.join(' | ')} |`);
  }
}

function time({ backend, ...entry }: Entry, count: number): Promise<number> {
  process.stderr.write('.');
  return withBackend(backend, async (addresses) => {
    const trial: Trial = { ...entry, ...addresses, count };
    const { stdout } = await promisify(execFile)(process.execPath, [...process.execArgv, CHILD, JSON.stringify(trial)]);
    return (JSON.parse(stdout) as { rate: number }).rate;
  });
}
