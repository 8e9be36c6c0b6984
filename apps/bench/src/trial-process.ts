/** Runs one trial, checks that each item ran once and ordered ones in order, and prints the outcome. */
import { setTimeout as sleep } from 'node:timers/promises';
import { assist } from './everyday.ts';
import { MEASURES } from './measures.ts';
import { GROUPS, type Open, type Outcome, type Trial, wallTime } from './trial.ts';

const trial: Trial = JSON.parse(process.argv[2] as string);
const { open }: { open: Open } = await import(`./contenders/${trial.system}.ts`);

const runs = new Uint8Array(trial.count);
const startedAt = new Float64Array(trial.measure ? trial.count : 0);
let [done, wanted, reached] = [0, Infinity, (): void => {}];
const ran = (count: number): Promise<void> =>
  new Promise((resolve) => {
    [wanted, reached] = [count, resolve];
    if (done >= count) resolve();
  });
const { feature, tenants = GROUPS } = trial;
const note = (n: number): undefined => {
  if (feature === 'ordered' && runs[n - tenants] === 0) throw new Error(`${trial.system} ran an item out of order.`);
  runs[n] = (runs[n] as number) + 1;
  if (++done === wanted) reached();
};

const contender = await open(trial, ({ n }) => {
  if (trial.measure) startedAt[n] = wallTime();
  return trial.awaitMs ? sleep(trial.awaitMs).then(() => note(n)) : note(n);
});
if (trial.role) await assist(trial, contender);
const measured = await MEASURES[trial.measure ?? 'throughput']({ trial, contender, ran, startedAt });
await contender.close();
if (trial.concurrency > 0 && runs.some((times) => times !== 1))
  throw new Error(`${trial.system} did not run every item exactly once.`);
console.log(
  JSON.stringify({
    figures: typeof measured === 'number' ? { value: measured } : measured,
    megabytes: process.resourceUsage().maxRSS / 1024,
  } satisfies Outcome),
);
process.exit();
