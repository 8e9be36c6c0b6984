import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { type BackendName, figure, median, printTable, whole, withBackend } from './rig.ts';
import type { Outcome, Trial } from './trial.ts';

const TRIAL_PROCESS = fileURLToPath(new URL('trial-process.ts', import.meta.url));

export type Entry = Omit<Trial, 'store' | 'transport'> & { readonly label: string; readonly backend?: BackendName };

/** Operant's figure, divided by the best of the others', must reach the goal. With no others the goal is for the figure itself. */
export interface Target {
  readonly work: string;
  readonly ours: Entry;
  readonly others: readonly Entry[];
  readonly goal: number;
  readonly lowerIsBetter?: boolean;
}

/** Runs the entries in turn, `runs` times over, and prints the figures and the targets. Resolves to the medians. */
export async function compare(targets: readonly Target[], runs: number): Promise<Map<Entry, number>> {
  const outcomes = new Map(
    targets.flatMap(({ ours, others }) => [ours, ...others]).map((entry): [Entry, Outcome[]] => [entry, []]),
  );
  for (let run = 0; run < runs; run++) for (const [entry, all] of outcomes) all.push(await runTrial(entry));

  const values = new Map([...outcomes].map(([entry, all]) => [entry, all.map(({ value }) => value)]));
  const medians = new Map([...values].map(([entry, all]) => [entry, median(all)]));
  printTable(
    `Medians of ${runs}.`,
    ['Trial', 'Items', 'Figure', 'Range', 'Peak MB'],
    [...values].map(([entry, all]) => [
      entry.label,
      whole(entry.count),
      figure(median(all)),
      `${figure(Math.min(...all))}–${figure(Math.max(...all))}`,
      whole(median(outcomes.get(entry)?.map(({ megabytes }) => megabytes) ?? [])),
    ]),
  );
  printTable(
    'Targets.',
    ['Work', 'Against', 'Reached', 'Target', ''],
    targets.map((target) => judge(target, medians)),
  );
  return medians;
}

function judge({ work, ours, others, goal, lowerIsBetter }: Target, medians: ReadonlyMap<Entry, number>): string[] {
  const of = (entry: Entry | undefined): number => (entry && medians.get(entry)) ?? 1;
  const best = others.toSorted((a, b) => (of(a) - of(b)) * (lowerIsBetter ? 1 : -1))[0];
  const [reached, unit] = [of(ours) / of(best), best ? 'x' : ''];
  const isMet = lowerIsBetter ? reached <= goal : reached >= goal;
  return [
    work,
    best?.label ?? '',
    `${reached.toFixed(2)}${unit}`,
    `${lowerIsBetter ? 'at most ' : ''}${goal}${unit}`,
    isMet ? 'met' : '**missed**',
  ];
}

function runTrial({ backend = 'redis', ...entry }: Entry): Promise<Outcome> {
  process.stderr.write('.');
  return withBackend(backend, async (addresses) => {
    const { stdout } = await promisify(execFile)(process.execPath, [
      ...process.execArgv,
      TRIAL_PROCESS,
      JSON.stringify({ ...entry, ...addresses }),
    ]);
    return JSON.parse(stdout) as Outcome;
  });
}
