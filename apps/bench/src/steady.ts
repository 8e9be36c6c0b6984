import { setTimeout as sleep } from 'node:timers/promises';
import { createOperant, Operation, operation } from 'operant';
import pg from 'pg';
import { printTable, whole, withBackend } from './rig.ts';

const AT_ONCE = 500;
const PER_SECOND = 5000;

@operation({ name: 'brief', keep: '30s' })
class Brief extends Operation<{ n: number }> {
  queue(): void {}
  run(): void {}
}

const SIZES = `
  SELECT sum(pg_table_size(oid)) / 1e6 AS tables, sum(pg_indexes_size(oid)) / 1e6 AS indexes
  FROM pg_class WHERE relnamespace = 'operant'::regnamespace AND relkind = 'r'`;

/** PostgreSQL alone, with pruning: the rate must hold, and neither the process nor the tables may go on growing. */
export async function steadyLoad(minutes: number): Promise<void> {
  const rows: (string | number)[][] = [];
  await withBackend('postgres-alone', async (addresses) => {
    const app = createOperant({ acceptDataLoss: true, ...addresses, operations: [Brief] });
    const observer = new pg.Pool({ connectionString: addresses.store });
    let finished = 0;
    app.on('finished', () => finished++);
    await Promise.all([app.operator().start(), app.worker({ concurrency: 100 }).start()]);
    const items = Array.from({ length: AT_ONCE }, (_, n) => ({ payload: { n } }));
    for (let minute = 1; minute <= minutes; minute++) {
      const began = performance.now();
      finished = 0;
      for (let sent = 0; sent < 60 * PER_SECOND; sent += AT_ONCE) {
        await app.scheduleMany(Brief, items);
        await sleep(Math.max(0, began + ((sent + AT_ONCE) / PER_SECOND) * 1000 - performance.now()));
      }
      const rate = finished / ((performance.now() - began) / 1000);
      const { tables, indexes } = (await observer.query(SIZES)).rows[0];
      rows.push([minute, ...[rate, process.memoryUsage.rss() / 1e6, Number(tables), Number(indexes)].map(whole)]);
    }
    await Promise.all([app.close(), observer.end()]);
  });
  const title = `PostgreSQL alone, with ${whole(PER_SECOND)} offered each second, which are kept for 30 s.`;
  printTable(title, ['Minute', 'Finished each second', 'Process MB', 'Tables MB', 'Indexes MB'], rows);
}
