import PgBoss from 'pg-boss';
import type { Open, Payload } from '../trial.ts';
import { withStatistics } from './statistics.ts';

/** Fetches and completes in batches of `concurrency`, in two loops of its own: `work()` would sleep between polls. */
export const open: Open = async ({ store, concurrency }, work) => {
  const boss = await new PgBoss({ connectionString: store, supervise: false, schedule: false }).start();
  await boss.createQueue('bench');
  let draining = false;
  const loop = async (): Promise<void> => {
    while (!draining) {
      const jobs = await boss.fetch<Payload>('bench', { batchSize: concurrency, priority: false });
      await Promise.all(jobs.map((job) => work(job.data)));
      if (jobs.length > 0)
        await boss.complete(
          'bench',
          jobs.map((job) => job.id),
        );
      else await new Promise((resolve) => setTimeout(resolve, 5));
    }
  };
  const loops = [loop(), loop()];
  return {
    add: withStatistics(
      (payloads) => boss.insert(payloads.map((data) => ({ name: 'bench', data }))),
      (sql) => boss.getDb().executeSql(sql, []),
      'pgboss.job',
    ),
    settled: async () => {
      draining = true;
      await Promise.all(loops);
    },
    close: () => boss.stop({ graceful: false }),
  };
};
