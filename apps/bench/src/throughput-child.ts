/** Times one trial, from the first schedule to the last stored completion, and checks that each item ran once. */
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Open, Trial } from './trial.ts';

const ADDED_AT_ONCE = 1000;

const trial: Trial = JSON.parse(process.argv[2] as string);
const { open }: { open: Open } = await import(`./contenders/${trial.system}.ts`);
const text = trial.payloadBytes ? randomBytes(trial.payloadBytes / 2).toString('hex') : 'someone@example.com';

const runs = new Uint8Array(trial.count);
let left = trial.count;
let allRan = (): void => {};
const ran = new Promise<void>((resolve) => {
  allRan = resolve;
});
const note = (n: number): undefined => {
  runs[n] = (runs[n] as number) + 1;
  if (--left === 0) allRan();
};
const contender = await open(trial, ({ n }) => (trial.awaitMs ? sleep(trial.awaitMs).then(() => note(n)) : note(n)));

const began = performance.now();
for (let start = 0; start < trial.count; start += ADDED_AT_ONCE) {
  const length = Math.min(ADDED_AT_ONCE, trial.count - start);
  await contender.add(Array.from({ length }, (_, index) => ({ n: start + index, text })));
}
await ran;
await contender.settled();
const seconds = (performance.now() - began) / 1000;

await contender.close();
if (runs.some((times) => times !== 1)) throw new Error(`${trial.system} did not run every item exactly once.`);
console.log(JSON.stringify({ rate: trial.count / seconds }));
process.exit();
