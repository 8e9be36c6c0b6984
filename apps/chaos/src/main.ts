import { createHash } from 'node:crypto';
import { parseArgs } from 'node:util';
import { BACKENDS } from './backends.ts';
import { ordeal } from './ordeal.ts';

const { values } = parseArgs({
  options: {
    backend: { type: 'string', multiple: true, default: Object.keys(BACKENDS) },
    operations: { type: 'string', default: '100000' },
    faults: { type: 'string', default: '104' },
    seed: { type: 'string', default: '1' },
    'no-recovery': { type: 'boolean', default: false },
  },
});
process.setMaxListeners(0);
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));

let draws = 0;
const chance = (): number => createHash('sha256').update(`${values.seed} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
const plan = {
  operations: Number(values.operations),
  faults: Number(values.faults),
  recovery: !values['no-recovery'],
  chance,
};

for (const name of values.backend) {
  const start = BACKENDS[name];
  if (!start) throw new Error(`--backend must be one of ${Object.keys(BACKENDS).join(', ')}.`);
  const [backend, began] = [await start(), Date.now()];
  const outcome = await ordeal(backend, plan).finally(() => backend.remove());
  const { lost, stranded, early, withoutHook, sameAttempt, repeats, repeatsAllowed, ownExits, faults } = outcome;
  const {
    beforeDependency,
    stepsRedone,
    overLimit,
    wrongTicks,
    flows,
    wrongAnswers,
    childrenMadeTwice,
    wrongCleanups,
  } = outcome;
  const { controlled, controlledLost, outOfOrder, wrongBatches, overSharedLimits } = outcome;
  const breaches = [
    lost,
    stranded,
    early,
    withoutHook,
    sameAttempt,
    beforeDependency,
    stepsRedone,
    overLimit,
    wrongTicks,
    ownExits,
    wrongAnswers,
    childrenMadeTwice,
    wrongCleanups,
    controlledLost,
    outOfOrder,
    wrongBatches,
    overSharedLimits,
  ];
  const held = breaches.every((count) => count === 0) && repeats <= repeatsAllowed;
  if (!held) process.exitCode = 1;
  console.log(
    `${name}: ${held ? 'held' : 'FAILED'}. ${plan.operations} operations in ${Math.round((Date.now() - began) / 1000)} s.`,
  );
  console.log(
    `  Faults: ${Object.entries(faults)
      .map(([fault, count]) => `${count} ${fault}`)
      .join(', ')}.`,
  );
  console.log(
    `  ${lost} lost, ${stranded} stranded, ${early} early, ${withoutHook} without their hook, ${sameAttempt} attempts started twice,`,
  );
  console.log(
    `  ${beforeDependency} before their dependency, ${stepsRedone} steps redone, ${overLimit} over their limit, ${wrongTicks} ticks missing or doubled,`,
  );
  console.log(
    `  of ${flows} workflows, ${wrongAnswers} with a message or result lost or doubled, ${childrenMadeTwice} children made twice, ${wrongCleanups} wrong cleanups,`,
  );
  console.log(
    `  of ${controlled} each that were ordered, batched and under stacked limits, ${controlledLost} lost, ${outOfOrder} out of order, ${wrongBatches} wrong batches, ${overSharedLimits} over a limit,`,
  );
  console.log(`  ${repeats} repeats of ${repeatsAllowed} allowed, ${ownExits} processes exited by themselves.`);
}
