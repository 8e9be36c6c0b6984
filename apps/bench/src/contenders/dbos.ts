import { DBOS } from '@dbos-inc/dbos-sdk';
import { type Open, type Payload, STEPS } from '../trial.ts';

const POOL_SIZE = 20;

/** Starts each workflow in this process, `concurrency` at a time. That is its fastest way: a queue would add a write and a poll. */
export const open: Open = async ({ store, concurrency }, work) => {
  const run = async (payload: Payload): Promise<void> => {
    for (const name of STEPS) await DBOS.runStep(async () => payload.n, { name });
    await work(payload);
  };
  const workflow = DBOS.registerWorkflow(run, { name: 'bench' });
  DBOS.setConfig({
    name: 'bench',
    systemDatabaseUrl: store,
    systemDatabasePoolSize: POOL_SIZE,
    logLevel: 'error',
    runAdminServer: false,
  });
  await DBOS.launch();
  return {
    add: (payloads) => {
      const left = payloads.values();
      const runInTurn = async (): Promise<void> => {
        for (const payload of left) await workflow(payload);
      };
      return Promise.all(Array.from({ length: concurrency }, runInTurn));
    },
    settled: async () => {},
    close: () => DBOS.shutdown(),
  };
};
