import { Logger, makeWorkerUtils, run } from 'graphile-worker';
import { type Open, type Payload, until } from '../trial.ts';
import { withStatistics } from './statistics.ts';

/**
 * Under a backlog it has a local queue of `concurrency` jobs, and the batched completion that its own performance notes
 * advise. For single calls it has its defaults, and a connection for each slot. It keeps no history.
 */
export const open: Open = async ({ store, concurrency, measure }, work) => {
  const common = { connectionString: store, logger: new Logger(() => () => {}) };
  const utils = await makeWorkerUtils(common);
  await utils.migrate();
  const underBacklog = {
    localQueue: { size: concurrency },
    completeJobBatchDelay: 0,
    failJobBatchDelay: 0,
    concurrentJobs: 24,
    maxPoolSize: 10,
  };
  const runner =
    concurrency > 0 &&
    (await run({
      ...common,
      noHandleSignals: true,
      preset: {
        worker: measure === 'everyday' ? { concurrentJobs: concurrency, maxPoolSize: concurrency + 1 } : underBacklog,
      },
      taskList: { bench: async (payload) => work(payload as Payload) },
    }));
  const isEmpty = async (): Promise<boolean> =>
    (await utils.withPgClient((client) => client.query('SELECT 1 FROM graphile_worker._private_jobs LIMIT 1')))
      .rowCount === 0;
  return {
    add: withStatistics(
      (payloads) => utils.addJobs(payloads.map((payload) => ({ identifier: 'bench', payload }))),
      (sql) => utils.withPgClient((client) => client.query(sql)),
      'graphile_worker._private_jobs',
    ),
    addOne: (payload) => utils.addJob('bench', payload),
    settled: () => until(isEmpty),
    close: async () => {
      if (runner) await runner.stop();
      await utils.release();
    },
  };
};
