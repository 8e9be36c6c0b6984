import { Logger, makeWorkerUtils, run } from 'graphile-worker';
import { type Open, type Payload, until } from '../trial.ts';

/** With the local queue and batched completion that its own performance notes advise. It keeps no history. */
export const open: Open = async ({ store, concurrency }, work) => {
  const common = { connectionString: store, logger: new Logger(() => () => {}) };
  const utils = await makeWorkerUtils(common);
  await utils.migrate();
  const worker = {
    localQueue: { size: 500 },
    completeJobBatchDelay: 0,
    failJobBatchDelay: 0,
    concurrentJobs: concurrency,
    maxPoolSize: 10,
  };
  const runner = await run({
    ...common,
    noHandleSignals: true,
    preset: { worker },
    taskList: { bench: async (payload) => work(payload as Payload) },
  });
  let n = 0;
  const isEmpty = async (): Promise<boolean> =>
    (await utils.withPgClient((client) => client.query('SELECT 1 FROM graphile_worker._private_jobs LIMIT 1')))
      .rowCount === 0;
  return {
    add: async (payloads) => {
      await utils.addJobs(payloads.map((payload) => ({ identifier: 'bench', payload })));
      if (++n === Number(process.env.AN))
        await utils.withPgClient((c) => c.query('ANALYZE graphile_worker._private_jobs'));
    },
    settled: () => until(isEmpty),
    close: async () => {
      await runner.stop();
      await utils.release();
    },
  };
};
