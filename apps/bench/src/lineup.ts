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
  /** Which figure is compared, of a measure that has several. */
  readonly figure?: string;
}

type MedianOf = (entry: Entry, figure?: string) => number;

/** Runs the entries in turn, `runs` times over, and prints the figures and the targets. Resolves to the medians. */
export async function compare(targets: readonly Target[], runs: number): Promise<Map<Entry, number>> {
  const outcomes = new Map(
    targets.flatMap(({ ours, others }) => [ours, ...others]).map((entry): [Entry, Outcome[]] => [entry, []]),
  );
  for (let run = 0; run < runs; run++) for (const [entry, all] of outcomes) all.push(await runTrial(entry));

  const valuesOf = (entry: Entry, name = 'value'): number[] =>
    outcomes.get(entry)?.map(({ figures }) => figures[name] ?? 0) ?? [];
  const medianOf: MedianOf = (entry, name) => median(valuesOf(entry, name));
  printTable(
    `Medians of ${runs}.`,
    ['Trial', 'Items', 'Figure', 'Range', 'Peak MB'],
    [...outcomes].flatMap(([entry, all]) =>
      Object.keys(all[0]?.figures ?? {}).map((name) => [
        name === 'value' ? entry.label : `${entry.label}: ${name}`,
        whole(entry.count),
        figure(medianOf(entry, name)),
        `${figure(Math.min(...valuesOf(entry, name)))}–${figure(Math.max(...valuesOf(entry, name)))}`,
        whole(median(all.map(({ megabytes }) => megabytes))),
      ]),
    ),
  );
  printTable(
    'Targets.',
    ['Work', 'Against', 'Reached', 'Target', ''],
    targets.map((target) => judge(target, medianOf)),
  );
  return new Map([...outcomes.keys()].map((entry) => [entry, medianOf(entry)]));
}

function judge({ work, ours, others, goal, lowerIsBetter, figure: name }: Target, medianOf: MedianOf): string[] {
  const of = (entry: Entry | undefined): number => (entry ? medianOf(entry, name) : 1);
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
