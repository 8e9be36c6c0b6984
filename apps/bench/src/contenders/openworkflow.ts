import { OpenWorkflow } from 'openworkflow';
import { BackendPostgres } from 'openworkflow/postgres';
import { type Open, type Payload, STEPS, until } from '../trial.ts';

const POOL_SIZE = 20;

/** It has no call for a list, so each workflow is started by a call of its own. */
export const open: Open = async ({ store, concurrency }, work) => {
  const backend = await BackendPostgres.connect(`${store}?max=${POOL_SIZE}`);
  const client = new OpenWorkflow({ backend });
  const workflow = client.defineWorkflow<Payload, void>({ name: 'bench' }, async ({ input, step }) => {
    for (const name of STEPS) await step.run({ name }, () => input.n);
    await work(input);
  });
  const worker = client.newWorker({ concurrency });
  await worker.start();
  return {
    add: (payloads) => Promise.all(payloads.map((payload) => workflow.run(payload))),
    settled: () => until(async () => (await backend.countWorkflowRuns()).running === 0),
    close: () => worker.stop().then(() => backend.stop()),
  };
};
